// Tiled contractions against plain loops on the host. The data are small integers, so that every
// order of summation gives exactly the same result.
#include <random>
#include <string>

#include "catch.hpp"
#include "runtime/realize.hpp"
#include "tg/runtime.hpp"
#include "tg/sdk/dtype.hpp"

namespace {

using namespace tg;
using graph::AffineMap;
using graph::Node;
using graph::NodeRef;
using Sizes = std::vector<std::int64_t>;

struct Operand {
  Sizes shape;
  AffineMap map;
};

struct Problem {
  Sizes shape;
  Sizes reduced;
  std::array<Operand, 2> operands;
};

std::int64_t count(const Sizes& sizes) {
  std::int64_t total = 1;
  for (const std::int64_t size : sizes) total *= size;
  return total;
}

float element(const Operand& operand, const std::vector<float>& data, const Sizes& point) {
  std::int64_t flat = 0;
  for (std::size_t dim = 0; dim < operand.shape.size(); ++dim) {
    std::int64_t coordinate = operand.map[dim].offset;
    for (std::size_t axis = 0; axis < point.size(); ++axis)
      coordinate += operand.map[dim].steps[axis] * point[axis];
    if (coordinate < 0 || coordinate >= operand.shape[dim]) return 0;
    flat = flat * operand.shape[dim] + coordinate;
  }
  return data[flat];
}

std::vector<float> on_host(const Problem& problem, const std::array<std::vector<float>, 2>& data) {
  Sizes sizes = problem.shape;
  sizes.insert(sizes.end(), problem.reduced.begin(), problem.reduced.end());
  const std::int64_t depth = count(problem.reduced);
  std::vector<float> sums(count(problem.shape));
  Sizes point(sizes.size());
  for (std::int64_t term = 0, terms = count(sizes); term < terms; ++term) {
    sums[term / depth] +=
        element(problem.operands[0], data[0], point) * element(problem.operands[1], data[1], point);
    for (std::size_t axis = sizes.size(); axis-- > 0;) {
      if (++point[axis] < sizes[axis]) break;
      point[axis] = 0;
    }
  }
  return sums;
}

/// A device, and the dtype of the factors.
struct Pose {
  std::string device;
  DType dtype = DType::Float32;
  bool keeps_packed = false;
};

std::vector<std::byte> bytes_as(DType dtype, const std::vector<float>& values) {
  std::vector<std::byte> bytes;
  for (const float value : values) {
    const std::uint64_t bits = sdk::float_to_bits(static_cast<int>(dtype), value);
    for (int i = 0; i < element_size(dtype); ++i)
      bytes.push_back(static_cast<std::byte>(bits >> (8 * i)));
  }
  return bytes;
}

void check(const Problem& problem, const std::vector<Pose>& poses, std::mt19937& random) {
  std::array<std::vector<float>, 2> data;
  for (int side = 0; side < 2; ++side) {
    data[side].resize(count(problem.operands[side].shape));
    for (float& value : data[side]) value = static_cast<float>(random() % 7) - 3;
  }
  const std::vector<float> expected = on_host(problem, data);
  for (const auto& [device, dtype, keeps_packed] : poses) {
    std::vector<NodeRef> sources;
    for (int side = 0; side < 2; ++side) {
      const Sizes& shape = problem.operands[side].shape;
      sources.push_back(runtime::upload(bytes_as(dtype, data[side]), dtype,
                                        {shape.begin(), shape.end()}, device));
      if (keeps_packed) runtime::keep_packed(*sources.back());
    }
    const auto node = std::make_shared<Node>(
        graph::op::Contract{{problem.operands[0].map, problem.operands[1].map}, DType::Float32},
        DType::Float32, graph::Shape(problem.shape.begin(), problem.shape.end()), Device(device),
        sources);
    node->reduced.assign(problem.reduced.begin(), problem.reduced.end());
    std::vector<float> actual(expected.size());
    INFO(device);
    runtime::download(node, std::as_writable_bytes(std::span(actual)));
    REQUIRE(std::ranges::equal(actual, expected));
  }
}

/// Small caches and few registers make small problems take every path of the tiling.
const std::vector<Pose> targets{{"REF::l1=256,l2=2048,cores=3"},
                                {"REF::v16,registers=16,l1=512,l2=4096,cores=2,index32"},
                                {"REF::scalar,registers=8,l1=128,l2=512"},
                                {"REF::v32,cores=16"},
                                {"REF::groups,scalar,cores=3"},
                                {"REF::groups,v16,registers=128,index32"},
                                {"REF::groups,v16,registers=128", DType::Float16},
                                {"REF::h100,cores=2", DType::BFloat16},
                                {"REF::l1=256,l2=2048,cores=3", DType::Float32, true},
                                {"CPU", DType::Float32, true},
                                {"CPU"}};

/// Builds a problem from axes that are named by their positions.
class Maker {
 public:
  Maker(Sizes shape, Sizes reduced) : problem_{std::move(shape), std::move(reduced)} {}

  void dim(int side, std::int64_t size, std::initializer_list<std::pair<int, std::int64_t>> steps,
           std::int64_t offset = 0) {
    Operand& operand = problem_.operands[side];
    operand.shape.push_back(size);
    operand.map.push_back({Sizes(problem_.shape.size() + problem_.reduced.size()), offset});
    for (const auto& [axis, step] : steps) operand.map.back().steps[axis] = step;
  }

  /// Dimensions that are just these axes.
  void dims(int side, const std::vector<int>& axes) {
    const int kept = static_cast<int>(problem_.shape.size());
    for (const int axis : axes)
      dim(side, axis < kept ? problem_.shape[axis] : problem_.reduced[axis - kept], {{axis, 1}});
  }

  const Problem& problem() const { return problem_; }

 private:
  Problem problem_;
};

}  // namespace

TEST_CASE("products of any shape and transposition are exact") {
  std::mt19937 random(1);
  const auto upto = [&](std::int64_t most) {
    return static_cast<std::int64_t>(1 + random() % most);
  };
  for (int round = 0; round < 24; ++round) {
    INFO("round " << round);
    Maker maker({upto(3), upto(round % 3 == 0 ? 4 : 40), round % 4 == 0 ? 64 : upto(90)},
                {upto(round % 3 == 0 ? 300 : 30)});
    for (int side = 0; side < 2; ++side) {
      std::vector<int> axes{1 + side, 3};
      if (random() % 3 != 0) axes.push_back(0);
      std::ranges::shuffle(axes, random);
      maker.dims(side, axes);
    }
    check(maker.problem(), targets, random);
  }
}

TEST_CASE("products over several rows and depths, which may step as one, are exact") {
  std::mt19937 random(4);
  for (int round = 0; round < 16; ++round) {
    INFO("round " << round);
    Maker maker({3, 7, 5, 1 + static_cast<std::int64_t>(random() % 40)}, {3, 6});
    for (auto [side, axes] : {std::pair{0, std::vector{0, 1, 2, 4, 5}}, {1, {3, 4, 5}}}) {
      std::ranges::rotate(axes, axes.begin() + static_cast<int>(random() % axes.size()));
      maker.dims(side, axes);
    }
    check(maker.problem(), targets, random);
  }
}

TEST_CASE("windows with any stride, direction and padding are exact") {
  std::mt19937 random(2);
  const auto upto = [&](std::int64_t most) {
    return static_cast<std::int64_t>(1 + random() % most);
  };
  for (int round = 0; round < 36; ++round) {
    INFO("round " << round);
    // A convolution, or with the window's axes kept and the image's reduced, its weight gradient.
    const bool of_weights = round % 3 == 2;
    const Sizes image{upto(9), upto(20)};
    const Sizes window{upto(3), upto(4)};
    const Sizes& kept = of_weights ? window : image;
    const Sizes& folded = of_weights ? image : window;
    Maker maker({upto(7), upto(36), kept[0], kept[1]}, {upto(5), folded[0], folded[1]});
    const bool channels_last = random() % 2 == 0;
    maker.dims(0, channels_last ? std::vector{0} : std::vector{0, 4});
    for (int i = 0; i < 2; ++i) {
      const std::int64_t stride = upto(2);
      const std::int64_t dilation = upto(2) * (round % 3 == 1 ? -1 : 1);
      const std::int64_t padding = upto(3) - 1;
      const std::int64_t reach = (kept[i] - 1) * stride + (folded[i] - 1) * dilation + 1;
      maker.dim(0, std::max<std::int64_t>(reach - 2 * padding, 1),
                {{2 + i, stride}, {5 + i, dilation}}, -padding);
    }
    if (channels_last) maker.dims(0, {4});
    maker.dims(1, {1, 4, 5, 6});
    check(maker.problem(), targets, random);
  }
}

TEST_CASE("weights that many groups read far apart are exact through their copy") {
  std::mt19937 random(3);
  // Two groups of a convolution, with the channels of the images last.
  Maker maker({2, 2100, 5}, {6, 3});
  maker.dims(0, {0});
  maker.dim(0, 2100, {{1, 1}, {4, 1}}, -1);
  maker.dims(0, {3});
  maker.dims(1, {0, 2, 3, 4});
  const char* device = "REF::groups,v16";
  for (const DType dtype : {DType::Float32, DType::Float16}) {
    const std::int64_t before = statistics(device).kernels_launched;
    check(maker.problem(), {{device, dtype}}, random);
    CHECK(statistics(device).kernels_launched - before == 2);
  }
}
