#include "files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <tg/creation.hpp>
#include <tg/detail/whole_file.hpp>
#include <tg/image.hpp>
#include <tg/npy.hpp>
#include <tg/ops.hpp>

namespace run {
namespace {

namespace fs = std::filesystem;
using tg::onnx::ValueInfo;

/// An image with the channels, layout and dtype that the input declares. Floats run from 0 to 1.
tg::Tensor image_for(const ValueInfo& input, const std::string& path) {
  using tg::vision::ImageReadMode;
  const std::vector<tg::onnx::Dimension> shape =
      input.shape.value_or(std::vector<tg::onnx::Dimension>(4));
  if (shape.size() != 3 && shape.size() != 4) {
    throw tg::Error(fmt::format("'{}' is an image, but the input '{}' is {}", path, input.name,
                                input.type_text()));
  }
  const auto could_be_channels = [](std::int64_t size) {
    return size == 1 || size == 3 || size == 4;
  };
  const std::int64_t first = shape[shape.size() - 3].size.value_or(0),
                     last = shape.back().size.value_or(0);
  const bool is_channels_last = !could_be_channels(first) && could_be_channels(last);
  const std::int64_t channels = is_channels_last ? last : first;
  const ImageReadMode colour = channels == 4 ? ImageReadMode::RGB_ALPHA : ImageReadMode::RGB;
  tg::Tensor image = tg::vision::read_image(path, channels == 1 ? ImageReadMode::GRAY : colour);
  const tg::DType dtype = input.dtype.value_or(tg::kFloat32);
  const bool is_deep = image.dtype() == tg::kUInt16;
  if (tg::is_floating_point(dtype)) {
    image = image.to(tg::kFloat32) / (is_deep ? 65535 : 255);
  } else if (is_deep && tg::element_size(dtype) == 1) {
    image = image >> 8;
  }
  if (is_channels_last) image = image.movedim(0, 2);
  return (shape.size() == 4 ? image.unsqueeze(0) : image).to(dtype).contiguous();
}

/// The file's contents tell its format.
tg::Tensor read_input(const ValueInfo& input, const std::string& path) {
  const tg::detail::FileContents file = tg::detail::read_whole_file(path);
  const std::string_view start(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  if (start.starts_with("\x89PNG") || start.starts_with("\xff\xd8")) return image_for(input, path);
  if (start.starts_with("\x93NUMPY") || path.ends_with(".npy")) return tg::load_npy(path);
  if (path.ends_with(".pb")) return tg::onnx::load_tensor(path);
  throw tg::Error(fmt::format("'{}' is no .npy, .pb, PNG or JPEG file", path));
}

/// The name as a file of the folder itself.
std::string file_name(std::string name) {
  const auto is_unsafe = [](unsigned char c) {
    return c == '/' || c == '\\' || std::iscntrl(c) != 0;
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  return name + ".npy";
}

}  // namespace

NamedTensors read_inputs(const std::vector<std::string>& arguments,
                         const std::vector<ValueInfo>& declared) {
  NamedTensors inputs;
  for (const std::string& argument : arguments) {
    // Both a name and a path may hold an equals sign.
    auto input = std::ranges::find_if(
        declared, [&](const ValueInfo& value) { return argument.starts_with(value.name + "="); });
    std::string path = argument;
    if (input != declared.end()) {
      path.erase(0, input->name.size() + 1);
    } else if (declared.size() == 1 &&
               (argument.find('=') == std::string::npos || fs::exists(argument))) {
      input = declared.begin();
    } else {
      std::string names;
      for (const ValueInfo& value : declared)
        names += (names.empty() ? "'" : ", '") + value.name + "'";
      throw tg::Error(
          fmt::format("--input {} is not NAME=FILE for an input of the model, which has {}",
                      argument, names.empty() ? "none" : names));
    }
    if (!inputs.emplace(input->name, read_input(*input, path)).second) {
      throw tg::Error(fmt::format("the input '{}' is given twice", input->name));
    }
  }
  return inputs;
}

void fill_missing(NamedTensors& inputs, const std::vector<ValueInfo>& declared) {
  std::map<std::string, std::int64_t> named_sizes;
  for (const ValueInfo& input : declared) {
    const auto given = inputs.find(input.name);
    if (given == inputs.end() || !input.shape || std::ssize(*input.shape) != given->second.dim())
      continue;
    for (std::int64_t dim = 0; dim < given->second.dim(); ++dim) {
      const std::string& name = (*input.shape)[dim].name;
      if (!name.empty()) named_sizes[name] = given->second.size(dim);
    }
  }
  for (const ValueInfo& input : declared) {
    if (inputs.contains(input.name) || !input.shape || !input.dtype) continue;
    std::vector<std::int64_t> shape;
    for (const auto& [size, name] : *input.shape) {
      shape.push_back(size.value_or(named_sizes.try_emplace(name, 1).first->second));
    }
    inputs[input.name] = tg::zeros(shape, *input.dtype);
  }
}

std::map<std::string, std::string> write_outputs(const NamedTensors& outputs,
                                                 const std::string& folder) {
  std::map<std::string, std::string> files, owners;
  for (const auto& [name, tensor] : outputs) {
    files[name] = (fs::path(folder) / file_name(name)).string();
    if (const auto [owner, is_new] = owners.emplace(files[name], name); !is_new) {
      throw tg::Error(fmt::format("the outputs '{}' and '{}' would both go to '{}'", owner->second,
                                  name, files[name]));
    }
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw tg::Error(fmt::format("cannot make the folder '{}': {}", folder, error.message()));
  for (const auto& [name, tensor] : outputs) {
    // NumPy has no bfloat16.
    tg::save_npy(tensor.dtype() == tg::kBFloat16 ? tensor.to(tg::kFloat32) : tensor, files[name]);
  }
  return files;
}

std::string type_of(const tg::Tensor& tensor) {
  ValueInfo info{"", tensor.dtype(), std::vector<tg::onnx::Dimension>()};
  for (const std::int64_t size : tensor.sizes()) info.shape->push_back({size});
  return info.type_text();
}

std::string printable(const std::string& text) {
  std::string shown;
  for (const unsigned char c : text) {
    shown +=
        c < ' ' || c == 0x7f ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  return shown;
}

}  // namespace run
