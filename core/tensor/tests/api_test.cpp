// Errors, creation, random numbers and modules.

#include <cmath>
#include <complex>
#include <sstream>

#include "support.hpp"

namespace tg::test {
namespace {

#define CHECK_REFUSED(expression, text) CHECK_THROWS_WITH(expression, ContainsSubstring(text))

TEST_CASE("A Scalar becomes an integer only if it fits") {
  CHECK(Scalar(-128.9).to<std::int8_t>() == -128);
  CHECK(Scalar(255.9).to<std::uint8_t>() == 255);
  CHECK(Scalar(-0x1p63).to<std::int64_t>() == INT64_MIN);
  CHECK(Scalar(257).to<std::uint8_t>() == 1);
  CHECK_REFUSED(Scalar(-1.0).to<std::uint8_t>(), "does not fit in uint8");
  CHECK_REFUSED(Scalar(0x1p63).to<std::int64_t>(), "does not fit in int64");
  CHECK_REFUSED(Scalar(NAN).to<int>(), "does not fit in int32");
}

TEST_CASE("A wrong shape is refused when the operation is built") {
  const Tensor x = zeros({2, 3}), images = zeros({1, 2, 4, 4});
  CHECK_REFUSED(x + zeros({4}), "add: the shapes [2, 3] and [4] do not broadcast");
  CHECK_REFUSED(x[0].add_(x), "add_: the shape [2, 3] does not broadcast to [3]");
  CHECK_REFUSED(x.matmul(x), "matmul: the shapes [2, 3] and [2, 3] cannot be multiplied");
  CHECK_REFUSED(zeros({2, 1, 1}).matmul(zeros({3, 1, 1})), "matmul: the shapes [2] and [3]");
  CHECK_REFUSED(x.view({4, -1}), "view: cannot give the shape [4, -1] to a tensor of shape [2, 3]");
  CHECK_REFUSED(x.view({-1, -1}), "only one size may be -1");
  CHECK_REFUSED(x.t().view({6}), "use reshape()");
  CHECK_REFUSED(x.expand({4, 3}), "expand: the shape [2, 3] does not broadcast to [4, 3]");
  CHECK_REFUSED(x.permute({0, 0}), "permute: the dimensions [0, 0] name one twice");
  CHECK_REFUSED(x.sum(2), "sum: dimension 2 is out of range: expected -2 to 1");
  CHECK_REFUSED(x[2], "select: index 2 is out of range");
  CHECK_REFUSED(x.narrow(1, 2, 2), "narrow: 2 elements from 2 do not fit");
  CHECK_REFUSED(x.slice(0, 0, 2, 0), "slice: the step is 0");
  CHECK_REFUSED(x.item(), "item: expected one element, but the shape is [2, 3]");
  CHECK_REFUSED(zeros({0}).max(), "has no elements");
  CHECK_REFUSED(zeros({2, -1}), "zeros: the shape [2, -1] has a negative size");
  CHECK_REFUSED(zeros({1LL << 40, 1LL << 40}), "past the limit");
  CHECK_REFUSED(zeros(Sizes(65, 1)), "past the limit of 64");
  CHECK_REFUSED(cat({x, x.t()}), "cat: the shapes [2, 3] and [3, 2]");
  CHECK_REFUSED(tensor({{1, 2}, {3, 4, 5}}), "the shapes [2] and [3]");
  CHECK_REFUSED(conv2d(images, zeros({1, 3, 1, 1})), "needs 3 channels");
  CHECK_REFUSED(conv2d(images, zeros({1, 2, 5, 5})), "conv2d: a kernel that spans 5 does not fit");
  CHECK_REFUSED(conv2d(images, zeros({1, 2, 1, 1}), {}, 0), "conv2d: the stride is [0]");
  CHECK_REFUSED(max_pool2d(x, 2), "max_pool2d: the input must have 3 or 4 dimensions");
  CHECK_REFUSED(layer_norm(x, 2), "layer_norm: the shape [2, 3] does not end with");
  CHECK_REFUSED(nn::BatchNorm2d(3)(images), "batch_norm: the weight has the shape [3], but [2]");
  CHECK_REFUSED(nn::BatchNorm1d(3)(zeros({1, 3})), "more than one value for each channel");
  CHECK_REFUSED(cross_entropy_loss(x, zeros({3}, kInt64)), "the target has the shape [3], but [2]");
  CHECK_REFUSED(arange(0, 5, -1), "arange: steps of -1 do not lead from 0 to 5");
  CHECK_REFUSED(SymInt::variable("n", 9, 0, 8), "n is 9, which is outside its bounds [0, 8]");
}

TEST_CASE("A wrong dtype, device or use of the tape is refused") {
  const Tensor x = zeros({2}, "CPU"), whole = zeros({2}, kInt64), leaf = ones({2}, requires_grad());
  CHECK_REFUSED(x + zeros({2}, "REF"), "add: the tensors are on two devices");
  CHECK_REFUSED(leaf.matmul(whole), "matmul: the tensors have two dtypes, float32 and int64");
  CHECK_REFUSED(whole.add_(0.5), "add_: a float32 result cannot be written to a tensor of int64");
  CHECK_REFUSED(whole.mean(), "mean: expected a floating-point dtype, but got int64");
  CHECK_REFUSED(whole.requires_grad_(), "requires_grad_: expected a floating-point dtype");
  CHECK_REFUSED(x & x, "bitwise_and: expected integers or bools");
  CHECK_REFUSED(x[x], "index: an index must be int64, int32 or bool, but is float32");
  CHECK_REFUSED(where(x, x, x), "where: the condition must be bool");
  CHECK_REFUSED(full({1}, 300, kUInt8), "full: the value 300 does not fit in uint8");
  CHECK_REFUSED(gelu(x, "fast"), R"(approximate is "fast")");
  CHECK_REFUSED(x + Tensor(), "add: an operand is an undefined tensor");
  CHECK_REFUSED(x.expand({2, 2}).zero_(), "share memory");
  CHECK_REFUSED(whole[whole] = 1, "nothing would see the write");
  CHECK_REFUSED(whole[whole] += 1, "nothing would see the write");
  CHECK_REFUSED(leaf.add_(1), "a leaf that requires a gradient");
  CHECK_REFUSED(leaf[0].zero_(), "a view of a leaf");
  CHECK_REFUSED(leaf.backward(), "an output of shape [2] needs a gradient");
  CHECK_REFUSED(x.sum().backward(), "depends on no tensor that requires a gradient");
  CHECK_REFUSED(grad({leaf.sum()}, {ones({1}, requires_grad())}), "allow_unused");
  CHECK_REFUSED(optim::SGD({leaf * 2}, 0.1), "parameter 0 is not a leaf");
  check_values(leaf, {1, 1});
}

TEST_CASE("Subscripts, rearrangements and equations are checked") {
  using namespace indexing;
  const Tensor x = zeros({2, 3}), z = zeros({2}, kComplex64);
  CHECK_REFUSED(x.index({0, 0, 0}), "index: too many subscripts");
  CHECK_REFUSED(x.index({Ellipsis, "..."}), "two ellipses");
  CHECK_REFUSED(x[zeros({3}, kBool)], "index: the mask has the shape [3], but [2] is needed");
  CHECK_REFUSED(x.index({tensor({0, 1}), tensor({0, 1, 2})}), "do not broadcast");
  CHECK_REFUSED(x.index_put_({tensor({0})}, ones({2})), "index_put_: the shape [2] does not");
  CHECK_REFUSED(values(x.index({tensor({0}), tensor({3})})), "out of range");
  CHECK_REFUSED(x.as_strided({3, 3}, {3, 1}), "does not fit a storage of 6 elements");
  CHECK_REFUSED(x.unfold(1, 2, 1).zero_(), "may share memory");
  CHECK_REFUSED(x.split({1, 1}, 1), "split: the sizes [1, 1] do not make up dimension 1");
  CHECK_REFUSED(x.repeat({2, -1}), "repeat: the count -1 is negative");
  CHECK_REFUSED(pad(x, {3, 0}, "reflect"), "is too short for a padding of 3");
  CHECK_REFUSED(x.topk(4), "topk: k is 4");
  CHECK_REFUSED(tensor({1}) % 0, "remainder: an integer is divided by zero");
  CHECK_REFUSED(tensor({1}).sqrt_(), "sqrt_: a float32 result cannot be written");
  CHECK_REFUSED(einsum("ij,jk", {x, x}), "dimension 0 of [2, 3] does not match another");
  CHECK_REFUSED(einsum("ij->k", {x}), "the output's k comes twice, or in no input");
  CHECK_REFUSED(einsum("i.j", {x}), "letters and at most one ellipsis");
  CHECK_REFUSED(einsum("ijk...", {x}), "does not fit the shape [2, 3]");
  CHECK_REFUSED(einsum("", {}), "it does not name 0 operands");
  CHECK_REFUSED(z < z, "lt: this is not defined for complex64");
  CHECK_REFUSED(z.to_vector<float>(), "needs std::complex");
  CHECK_REFUSED(view_as_complex(x), "does not end in adjacent pairs");
  const SparseTensor outside = sparse_coo_tensor(tensor({{0, 1}, {3, 0}}), ones({2}), {2, 3});
  CHECK_REFUSED(values(outside.to_dense()), "out of range");
  CHECK_REFUSED(outside.coalesce(), "coalesce: an index is out of range");
  CHECK((is_available("cpu") && !is_available("CPU:9") && !is_available("no such thing")));
}

TEST_CASE("Tensors print as PyTorch prints them") {
  const OnDevice device("CPU");
  const auto printed = [](const auto& thing) { return (std::ostringstream() << thing).str(); };
  CHECK(printed(tensor(3.0)) == "tensor(3.)");
  CHECK(printed(tensor({{1, -20}, {3, 4}})) == &R"(
tensor([[  1, -20],
        [  3,   4]]))"[1]);
  CHECK(printed(tensor({0.5, -12.25, nan, inf})) ==
        "tensor([  0.5000, -12.2500,      nan,      inf])");
  CHECK(printed(tensor({1.0, nan, 0.0})) == "tensor([1., nan, 0.])");
  CHECK(printed(tensor({1e-5, 1.0})) == "tensor([1.0000e-05, 1.0000e+00])");
  CHECK(printed(tensor({true, false})) == "tensor([ True, False])");
  CHECK(printed(complex(tensor({1.0, -0.5}), tensor({2.0, -10.0}))) ==
        "tensor([ 1.0000+2.j, -0.5000-10.j])");
  CHECK(printed(arange(30, kFloat64)) == &R"(
tensor([ 0.,  1.,  2.,  3.,  4.,  5.,  6.,  7.,  8.,  9., 10., 11., 12., 13.,
        14., 15., 16., 17., 18., 19., 20., 21., 22., 23., 24., 25., 26., 27.,
        28., 29.], dtype=float64))"[1]);
  CHECK(printed(arange(8, kInt32).view({2, 2, 2})) == &R"(
tensor([[[0, 1],
         [2, 3]],

        [[4, 5],
         [6, 7]]], dtype=int32))"[1]);
  CHECK(printed(arange(1400).view({7, 200})) == &R"(
tensor([[   0,    1,    2,  ...,  197,  198,  199],
        [ 200,  201,  202,  ...,  397,  398,  399],
        [ 400,  401,  402,  ...,  597,  598,  599],
        ...,
        [ 800,  801,  802,  ...,  997,  998,  999],
        [1000, 1001, 1002,  ..., 1197, 1198, 1199],
        [1200, 1201, 1202,  ..., 1397, 1398, 1399]]))"[1]);
  CHECK(printed(zeros({0, 2}, kInt64)) == "tensor([], size=(0, 2), dtype=int64)");
  CHECK(printed(tensor({1.5}, requires_grad())) == "tensor([1.5000], requires_grad=True)");
  CHECK(printed(sparse_coo_tensor(tensor({{0, 1}, {2, 0}}), tensor({3.0, 4.0}))) == &R"(
tensor(indices=tensor([[0, 1],
                       [2, 0]]),
       values=tensor([3., 4.]),
       size=(2, 3), nnz=2, layout=sparse_coo))"[1]);
  CHECK(printed(ones({1}, "REF")) == "tensor([1.], device='REF')");
  CHECK(printed(ones({2, 3}).sizes()) == "[2, 3]");
}

TEST_CASE("An index out of range is an error at the next read, and the process goes on") {
  const OnDevice device(GENERATE("REF", "CPU"));
  const Tensor x = ones({2, 3}, requires_grad());
  CHECK_REFUSED(values(x[tensor({2})]), "out of range");
  CHECK_REFUSED(values(x[tensor({-3})]), "out of range");
  CHECK_REFUSED(values(grad({cross_entropy_loss(x, tensor({0, 3}))}, {x})[0]), "out of range");
  check_values(x[tensor({-2})], {1, 1, 1});
}

TEST_CASE("Unsigned integers promote as in NumPy") {
  CHECK(promote_types(kUInt8, kUInt32) == kUInt32);
  CHECK(promote_types(kUInt16, kInt8) == kInt32);
  CHECK(promote_types(kUInt16, kInt32) == kInt32);
  CHECK(promote_types(kInt32, kUInt32) == kInt64);
  CHECK(promote_types(kUInt64, kInt8) == kFloat64);
}

TEST_CASE("Host data keeps its values, and takes PyTorch's dtypes") {
  CHECK(tensor({1, 2}).dtype() == kInt64);
  CHECK(tensor({1, 2.0}).dtype() == kFloat32);
  CHECK(tensor({true, false}).to_vector<bool>() == std::vector{true, false});
  CHECK(tensor(3).dim() == 0);
  CHECK(tensor(std::vector<std::uint8_t>{7}).dtype() == kUInt8);
  CHECK(tensor(INT64_MAX).item<std::int64_t>() == INT64_MAX);
  CHECK(tensor(0.1, kFloat64).item<double>() == 0.1);
  const std::vector bytes{std::byte{0}, std::byte{2}};
  check_values(from_bytes(bytes, 2, kBool).sum(), {1});
  CHECK(tensor({1.0, inf}).allclose(tensor({1.000001, inf})));
  CHECK_FALSE(tensor({1.0}).allclose(tensor({inf})));
}

TEST_CASE("Random numbers are SplitMix64's, on every device") {
  // Seed 0 starts the keys from state 0, for which the first output is published.
  constexpr std::uint64_t first_output = 0xE220A8397B1DCDAF;
  CHECK(Generator(0).next_key() == first_output);
  Numbers expected;
  for (std::uint64_t i = 1; i <= 37; ++i) {
    std::uint64_t z = first_output + i * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    expected.push_back(static_cast<double>((z ^ z >> 31) >> 40) / 0x1p24);
  }
  for (const char* dev : {"REF", "CPU"}) check_values(rand({37}, Generator(0), dev), expected);
}

TEST_CASE("Draws have their distributions, repeat with their seed, and compile once") {
  const Generator generator(5);
  const Tensor normal = randn({100'000}, generator).realize();
  check_values(stack({normal.mean(), normal.var(), normal.pow(4).mean() / 3}), {0, 1, 1}, 0.03);
  const Tensor dice = randint(-2, 4, {60'000}, generator).realize();
  check_values((dice.view({-1, 1}) == arange(-3, 5)).sum(0) / 1e4, {0, 1, 1, 1, 1, 1, 1, 0}, 0.04);
  CHECK(rand({10'000}, generator, kBFloat16).max().item<float>() < 1);
  check_values(dropout(ones({100'000}), 0.25, true).mean(), {1}, 0.01);

  const auto offset = generator.get_offset();
  const Numbers first = values(rand({8}, generator));
  const auto plans = statistics().plans_made;
  CHECK(values(rand({8}, generator)) != first);
  generator.set_offset(offset);
  CHECK(values(rand({8}, generator)) == first);
  CHECK(statistics().plans_made == plans);
}

TEST_CASE("Modules have PyTorch's names and initial ranges") {
  nn::Sequential net(nn::Conv2d(4, 50, 5), nn::ReLU(), nn::BatchNorm2d(50));
  std::string names;
  for (const auto& [name, tensor] : net->state_dict()) names += name + " ";
  CHECK(names ==
        "0.bias 0.weight 2.bias 2.num_batches_tracked 2.running_mean 2.running_var 2.weight ");
  const Tensor weight = net->parameters()[0];
  check_values(stack({weight.min(), weight.max()}), {-0.1, 0.1}, 1e-3);
  CHECK_REFUSED(net->register_module("1", nn::ReLU()), "already has something named");
  CHECK_REFUSED(net->register_module("self", net), "would contain itself");
}

TEST_CASE("load_state_dict names every fault and changes nothing") {
  const nn::BatchNorm1d norm(2);
  nn::StateDict state = nn::BatchNorm1d(2)->state_dict();
  state["bias"] = ones({2});
  state["weight"] = ones({3});
  state["extra"] = ones({1});
  state.erase("running_var");
  CHECK_THROWS_WITH(norm->load_state_dict(state),
                    R"(load_state_dict: "running_var" is missing; "weight" is [3], but the )"
                    R"(module's is [2]; "extra" is not in the module)");
  check_values(norm->bias, {0, 0});
}

TEST_CASE("An optimizer follows its module to another device and dtype") {
  const nn::LayerNorm norm(2);
  optim::SGD optimizer(norm->parameters(), optim::SGDOptions(1).momentum(0.5));
  for (int step = 0; step < 2; ++step) {
    optimizer.zero_grad(false);
    norm(ones({2}, norm->bias.options())).sum().backward();
    optimizer.step();
    norm->to("REF", kFloat64);
  }
  CHECK(norm->bias.dtype() == kFloat64);
  check_values(norm->bias, {-2.5, -2.5});
}

}  // namespace
}  // namespace tg::test
