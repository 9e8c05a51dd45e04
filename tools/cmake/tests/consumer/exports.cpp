#include <tg/creation.hpp>
#include <tg/onnx.hpp>

int main(int /*argc*/, char** argv) {
  tg::onnx::export_module([](const tg::Tensor& x) { return x.relu(); }, tg::zeros({2}), argv[1]);
}
