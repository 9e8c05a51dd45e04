#include "tensor/tests/support.hpp"

namespace tg::test {
namespace {

/// Its kernels add 100 to what the definition gives, so that a result shows which ran.
struct Scale {
  Scale() {
    op.definition = [](const OperatorCall& call) {
      return Tensors{call.inputs[0] * call.attribute("factor", 2.0), call.inputs[0].sum()};
    };
    op.host_kernel = [](const OperatorCall& call, const HostArrays& arrays) {
      if (call.inputs[0].dtype() == kFloat64) return false;
      auto out = arrays.output<float>(0).begin();
      for (const float x : arrays.input<float>(0)) *out++ = x * 2 + 100;
      arrays.output<float>(1)[0] = 100;
      return true;
    };
  }
  Scale(const Scale&) = delete;
  Scale& operator=(const Scale&) = delete;
  ~Scale() { unregister_operator("scale"); }

  Operator op{"scale"};
};

Tensor scale(const Tensor& x) { return call_operator("scale", {x})[0]; }

TEST_CASE_METHOD(Scale, "a host kernel runs on CPU, and the definition elsewhere") {
  const OnDevice on_cpu("CPU");
  register_operator(op);
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}});
  check_values(scale(x.t() + 1), {104, 108, 106, 110});
  check_values(call_operator("scale", {x})[1], {100});
  check_values(scale(x.to(kFloat64)), {2, 4, 6, 8});
  check_values(scale(x.to("REF")), {2, 4, 6, 8});
  check_values(jit(scale)(x), {2, 4, 6, 8});
  CHECK(scale(x.slice(0, 0, 0)).sizes() == Sizes{0, 2});
  CHECK_THROWS_WITH(scale(x.to(kFloat16)), ContainsSubstring("for float32, but it is float16"));
  const PortableOperators portable;
  check_values(call_operator("scale", {x}, {{"factor", 3}})[0], {3, 6, 9, 12});
  CHECK_THROWS_WITH(call_operator("scale", {x}, {{"factor", "3"}}), ContainsSubstring("'factor'"));
}

TEST_CASE_METHOD(Scale, "the gradient is the operator's own, or else the definition's") {
  const OnDevice on_cpu("CPU");
  const bool has_own = GENERATE(false, true);
  if (has_own) {
    op.gradient = [](const OperatorCall& call, const Tensors& grads) {
      return Tensors{grads[0] * call.outputs[0] + grads[1]};
    };
  }
  register_operator(op);
  const Tensor x = tensor({1.0, 2.0}, requires_grad());
  scale(x).square().sum().backward();
  check_values(x.grad(),
               has_own ? Numbers{2 * 102 * 102, 2 * 104 * 104} : Numbers{4 * 102, 4 * 104});
}

TEST_CASE_METHOD(Scale, "the registry refuses what it could not run") {
  CHECK_THROWS_WITH(scale(ones({1})), ContainsSubstring("no operator is named 'scale'"));
  CHECK_THROWS_WITH(register_operator({"scale"}),
                    ContainsSubstring("needs a name and a definition"));
  register_operator(op);
  CHECK(operator_names() == std::vector<std::string>{"scale"});
  CHECK_THROWS_WITH(register_operator(op), ContainsSubstring("already"));
  op.kernels = {{"opencl", "not a name"}};
  CHECK_THROWS_WITH(register_operator(op), ContainsSubstring("C identifier"));
}

}  // namespace
}  // namespace tg::test
