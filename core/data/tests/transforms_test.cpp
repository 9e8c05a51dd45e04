// What is random in the transforms, and what they compile. tg-conformance checks their values.

#include "tg/transforms.hpp"

#include <cmath>
#include <map>

#include "catch.hpp"
#include "tg/creation.hpp"
#include "tg/data.hpp"
#include "tg/jit.hpp"
#include "tg/ops.hpp"
#include "tg/random.hpp"
#include "tg/runtime.hpp"

namespace tg::vision {
namespace {

using Outcomes = std::map<std::vector<int>, int>;

Tensor square_of_four() { return tensor({{{1, 2}, {3, 4}}}, kUInt8); }

/// Of 900 copies of the image.
Outcomes outcomes(const data::Transform& transform, const Tensor& image) {
  manual_seed(0);
  const Tensor batch = transform(image.expand({900, -1, -1, -1}));
  const std::vector<int> all = batch.to_vector<int>();
  const std::int64_t size = batch[0].numel();
  Outcomes counts;
  for (auto first = all.begin(); first != all.end(); first += size) ++counts[{first, first + size}];
  return counts;
}

/// Within four standard deviations.
void check_counts(const Outcomes& counts, const Outcomes& expected) {
  REQUIRE(counts.size() == expected.size());
  for (const auto& [image, count] : expected)
    CHECK(counts.at(image) == Approx(count).margin(4 * std::sqrt(count)));
}

}  // namespace

TEST_CASE("transforms: each random outcome comes as often as it should") {
  const Tensor image = square_of_four();
  check_counts(outcomes(RandomHorizontalFlip().per_image(true), image),
               {{{1, 2, 3, 4}, 450}, {{2, 1, 4, 3}, 450}});
  check_counts(outcomes(RandomVerticalFlip(0.1).per_image(true), image),
               {{{1, 2, 3, 4}, 810}, {{3, 4, 1, 2}, 90}});
  check_counts(outcomes(RandomCrop({3, 2}).padding(1).fill(9).per_image(true), image),
               {{{9, 9, 9, 1, 9, 3}, 150},
                {{9, 9, 1, 2, 3, 4}, 150},
                {{9, 9, 2, 9, 4, 9}, 150},
                {{9, 1, 9, 3, 9, 9}, 150},
                {{1, 2, 3, 4, 9, 9}, 150},
                {{2, 9, 4, 9, 9, 9}, 150}});
  check_counts(outcomes(RandomRotation(0, 180).per_image(true), image),
               {{{1, 2, 3, 4}, 225}, {{2, 4, 1, 3}, 450}, {{4, 3, 2, 1}, 225}});
  CHECK(outcomes(Compose{RandomCrop(1), RandomHorizontalFlip()}, image).size() == 1);
}

TEST_CASE("transforms: a new angle, place or draw compiles nothing") {
  const Tensor image = arange(3 * 9 * 8).to(kUInt8).view({3, 9, 8}).realize();
  const Compose augment{RandomCrop(6).padding(2), RandomHorizontalFlip(),
                        RandomRotation(30).interpolation(InterpolationMode::BILINEAR)};
  const auto run = [&](double angle, int top) {
    rotate(image, angle).realize();
    rotate(image, angle, InterpolationMode::BILINEAR).realize();
    convert_image_dtype(crop(image, top, 1, 4, 4)).realize();
    augment(image).realize();
    return statistics().plans_made;
  };
  const std::int64_t plans = run(10, 1);
  for (const double angle : {0.0, 45.0, 90.0, -123.4, 180.0}) CHECK(run(angle, 3) == plans);
}

TEST_CASE("transforms: a loader and jit repeat their draws") {
  const Tensor images = arange(6 * 16).view({6, 1, 4, 4}).to(kUInt8);
  const Compose augment{RandomCrop(4).padding(1), RandomHorizontalFlip(), ConvertImageDtype(),
                        Normalize({0.5}, {0.25})};
  const auto epoch = [&](int seed, int workers) {
    data::DataLoader loader(data::map(data::TensorDataset(images), augment),
                            data::DataLoaderOptions(3).seed(seed).workers(workers));
    std::vector<Tensor> batches;
    for (const data::Example& batch : loader) batches.push_back(batch.data);
    return cat(batches).to_vector<float>();
  };
  CHECK(epoch(1, 0) == epoch(1, 2));
  CHECK(epoch(1, 0) != epoch(2, 0));

  auto replayed = jit([&](const Tensor& batch) { return augment(batch); });
  for (int seed = 0; seed < 5; ++seed) {
    manual_seed(seed);
    const Tensor expected = augment(images);
    manual_seed(seed);
    CHECK(replayed(images).allclose(expected));
  }
}

TEST_CASE("transforms: bad arguments are refused") {
  const Tensor image = square_of_four();
  CHECK_THROWS_WITH(hflip(image[0]), ContainsSubstring("[..., C, H, W]"));
  CHECK_THROWS_WITH(resize(image, 0), ContainsSubstring("resize"));
  CHECK_THROWS_WITH(Resize({4, 4}).max_size(8)(image), ContainsSubstring("max_size"));
  CHECK_THROWS_WITH(resize(image.to(kInt64), 4), ContainsSubstring("int64"));
  CHECK_THROWS_WITH(crop(image, 0, 0, -1, 1), ContainsSubstring("crop"));
  CHECK_THROWS_WITH(rotate(image, NAN), ContainsSubstring("angle"));
  CHECK_THROWS_WITH(rotate(image, 1, InterpolationMode::BICUBIC), ContainsSubstring("bicubic"));
  CHECK_THROWS_WITH(RandomRotation(5).fill(300)(image), ContainsSubstring("300"));
  CHECK_THROWS_WITH(RandomRotation(-5)(image), ContainsSubstring("not a range"));
  CHECK_THROWS_WITH(RandomCrop(3)(image), ContainsSubstring("cannot take"));
  CHECK_THROWS_WITH(RandomVerticalFlip(2)(image), ContainsSubstring("probability"));
  CHECK_THROWS_WITH(normalize(image, {0}, {1}), ContainsSubstring("convert_image_dtype"));
  CHECK_THROWS_WITH(normalize(image.to(kFloat32), {0}, {0}), ContainsSubstring("zero"));
  CHECK_THROWS_WITH(normalize(image.to(kFloat32), {0, 0, 0}, {1}), ContainsSubstring("3 values"));
}

}  // namespace tg::vision
