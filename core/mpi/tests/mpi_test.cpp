// Two ranks run these side by side.
#include <numeric>

#include "catch.hpp"
#include "tg/mpi.hpp"
#include "tg/tg.hpp"

namespace {

namespace mpi = tg::mpi;
namespace nn = tg::nn;

const mpi::World& world() {
  static const mpi::World both;
  return both;
}

nn::Sequential small_net(tg::Device device) {
  nn::Sequential net(nn::Conv2d(1, 4, 3), nn::Tanh(), nn::Flatten(), nn::Linear(64, 3));
  net->to(device);
  return net;
}

}  // namespace

TEST_CASE("ranks broadcast and reduce tensors of any dtype, on any device", "[together]") {
  REQUIRE(world().size() == 2);
  const tg::Device device(GENERATE("CPU", "REF"));
  const tg::DType dtype =
      GENERATE(tg::kFloat32, tg::kBFloat16, tg::kFloat64, tg::kInt16, tg::kInt64);
  const auto own = [&] {
    return (tg::tensor({{1, 2}, {3, 4}}, device) * (1 + 2 * world().rank())).to(dtype);
  };
  using Numbers = std::vector<int>;
  const tg::Tensor x = own();
  world().broadcast(x.t()[0], 1);
  CHECK(x.to_vector<int>() == (world().rank() == 0 ? Numbers{3, 2, 9, 4} : Numbers{3, 6, 9, 12}));
  for (const auto& [op, expected] : {std::pair{mpi::ReduceOp::Sum, Numbers{4, 8, 12, 16}},
                                     {mpi::ReduceOp::Min, {1, 2, 3, 4}},
                                     {mpi::ReduceOp::Max, {3, 6, 9, 12}}}) {
    const tg::Tensor y = own();
    world().all_reduce(y, op);
    CHECK(y.to_vector<int>() == expected);
  }
}

TEST_CASE("ranks that disagree all get an error, and can go on", "[together]") {
  const tg::Tensor x = tg::ones({2 + world().rank()});
  CHECK_THROWS_WITH(world().all_reduce(x), ContainsSubstring("differ in the call"));
  CHECK_THROWS_WITH(world().broadcast(x[0], 2), ContainsSubstring("no rank 2"));
  CHECK_THROWS_WITH(world().all_reduce(tg::tensor({1}), mpi::ReduceOp::Mean),
                    ContainsSubstring("int64"));
  world().all_reduce(x[0]);
  CHECK(x[0].item<int>() == 2);
}

TEST_CASE("shards are equally long, cover the data, and change with the epoch", "[together]") {
  const auto visits = [](const std::vector<std::int64_t>& shard) {
    std::vector<int> own(9);
    for (const std::int64_t index : shard) ++own.at(index);
    const tg::Tensor all = tg::tensor(own);
    world().all_reduce(all);
    return all.to_vector<int>();
  };
  const std::vector<std::int64_t> first = mpi::shard(world(), 9, {.epoch = 0});
  CHECK(first.size() == 5);
  CHECK(std::ranges::count(visits(first), 1) == 8);
  CHECK(first != mpi::shard(world(), 9, {.epoch = 1}));
  CHECK(visits(mpi::shard(world(), 9, {.shuffle = false, .drop_last = true})) ==
        std::vector{1, 1, 1, 1, 1, 1, 1, 1, 0});
}

TEST_CASE("two ranks train as one does on the joined batch", "[together]") {
  const tg::Device device(GENERATE("CPU", "REF"));
  tg::manual_seed(0);
  const nn::Sequential alone = small_net(device);
  const tg::Tensor images = tg::randn({5, 8, 1, 6, 6}, device);
  const tg::Tensor labels = tg::randint(3, {5, 8}, device);
  tg::manual_seed(world().rank());
  const nn::Sequential shared = small_net(device);
  const tg::Tensor unused = shared->register_parameter("unused", tg::ones({2}, device));
  const mpi::DataParallel parallel(world(), shared.ptr(), GENERATE(100, 1 << 20));

  tg::optim::SGD one(alone->parameters(), 0.1);
  tg::optim::SGD each(shared->parameters(), 0.1);
  for (int step = 0; step < 5; ++step) {
    one.zero_grad();
    nn::functional::cross_entropy(alone(images[step]), labels[step]).backward();
    one.step();
    const auto half = [&](const tg::Tensor& all) { return all[step].split(4)[world().rank()]; };
    each.zero_grad();
    nn::functional::cross_entropy(shared(half(images)), half(labels)).backward();
    parallel.average_gradients();
    each.step();
  }
  for (const auto& [name, expected] : alone->state_dict())
    CHECK((shared->state_dict().at(name) - expected).abs().max().item<double>() < 1e-5);
  CHECK_FALSE(unused.grad().defined());
}

TEST_CASE("a rank that leaves early is an error for the others, not a hang", "[leaver]") {
  const mpi::World briefly;
  if (briefly.rank() == 0)
    CHECK_THROWS_WITH(briefly.barrier(), ContainsSubstring("another rank has left"));
  CHECK(briefly.size() == 2);
}
