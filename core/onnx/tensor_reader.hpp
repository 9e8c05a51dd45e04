#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "onnx.pb.h"
#include "tg/detail/whole_file.hpp"
#include "value.hpp"

namespace tg::onnx {

/// Refuses bytes that are no such message.
void parse_message(std::span<const std::byte> bytes, google::protobuf::MessageLite& message);

/// The files that hold a model's external data. None may lie outside its folder.
class ExternalData {
 public:
  /// With no folder there are none.
  explicit ExternalData(std::string folder = {}) : folder_(std::move(folder)) {}
  static ExternalData beside(const std::filesystem::path& model);

  /// The `size` bytes of a tensor, which last as long as this object.
  std::span<const std::byte> bytes_of(const proto::TensorProto& tensor, std::size_t size);

 private:
  std::string folder_;
  std::map<std::string, detail::FileContents> files_;
};

/// The tensor on the device, and on the host too if it is small.
Value read_tensor(const proto::TensorProto& tensor, ExternalData& external, Device device);
Value read_tensor(const proto::SparseTensorProto& tensor, ExternalData& external, Device device);

}  // namespace tg::onnx
