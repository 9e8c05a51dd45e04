#include "vision/image_network.hpp"

#include <filesystem>

#include "hub/fail.hpp"
#include "tg/onnx.hpp"
#include "tg/ops.hpp"
#include "vision/resnet.hpp"

namespace tg::models {
namespace {

constexpr std::int64_t longest_input_side = 4096;

std::vector<std::int64_t> declared_shape(const onnx::ValueInfo& value) {
  std::vector<std::int64_t> shape;
  for (const onnx::Dimension& dimension : value.shape.value_or(std::vector<onnx::Dimension>()))
    shape.push_back(std::max<std::int64_t>(dimension.size.value_or(0), 0));
  return shape;
}

void read_onnx(ImageNetwork& network, const std::string& path) {
  const onnx::Model model(path, {.device = network.device});
  if (model.inputs().size() != 1 || model.outputs().empty())
    fail("'{}' must have one input and an output, but has {} and {}", network.name,
         model.inputs().size(), model.outputs().size());
  const std::vector<std::int64_t> shape = declared_shape(model.inputs()[0]);
  const DType dtype = model.inputs()[0].dtype.value_or(kFloat32);
  const bool is_channels_last = shape.size() == 4 && shape[1] != 3 && shape[3] == 3;
  if (shape.size() != 4 || shape[0] > 1 || (!is_channels_last && shape[1] != 3 && shape[1] != 0) ||
      (!is_floating_point(dtype) && dtype != kUInt8))
    fail("'{}' takes {}, and not one RGB image of floats or uint8", network.name,
         model.inputs()[0].type_text());
  const Size size{shape[is_channels_last ? 1 : 2], shape[is_channels_last ? 2 : 3]};
  if (size.height > 0 && size.width > 0) network.size = checked_size(size, network.name);
  network.takes_bytes = dtype == kUInt8;
  network.result_shape = declared_shape(model.outputs()[0]);
  network.entries = model.metadata();
  network.run = [=, takes_many = shape[0] == 0](const Tensor& batch) {
    const Tensor input = (is_channels_last ? batch.permute({0, 2, 3, 1}) : batch).to(dtype);
    std::vector<Tensor> results;
    for (const Tensor& part : takes_many ? std::vector{input} : input.split(1))
      results.push_back(model({part})[0].to(kFloat32));
    return cat(results);
  };
}

}  // namespace

Size checked_size(Size size, const std::string& origin) {
  if (std::min(size.height, size.width) < 1 ||
      std::max(size.height, size.width) > longest_input_side)
    fail("{} asks for images of {} by {}; a side must be from 1 to {}", origin, size.width,
         size.height, longest_input_side);
  return size;
}

ImageNetwork load_image_network(const std::string& name, const std::string& file,
                                const LoadOptions& options) {
  ImageNetwork network{name, options.device ? *options.device : default_device()};
  std::error_code ignored;
  if (std::filesystem::is_regular_file(name, ignored) ||
      (name.ends_with(".onnx") && file.empty() && !std::filesystem::exists(name, ignored))) {
    read_onnx(network, name);
    return network;
  }
  const Repository repository(name, options);
  network.config = Config::if_present(repository, "config.json");
  if (file.empty() && is_resnet(network.config)) {
    const ResNet resnet(network.config, Weights(repository, options));
    network.result_shape = {1, resnet.classes()};
    network.run = resnet;
    return network;
  }
  std::optional<std::string> path =
      file.empty() ? repository.find("model.onnx") : repository.get(file);
  if (!path) path = repository.find("onnx/model.onnx");
  if (!path) {
    if (network.config.has("architecture")) network.config.refuse("architecture");
    fail(
        "'{}' is none of timm's ResNets, and has no model.onnx or onnx/model.onnx; name its ONNX "
        "file",
        name);
  }
  network.preprocessor = Config::if_present(repository, "preprocessor_config.json");
  read_onnx(network, *path);
  return network;
}

}  // namespace tg::models
