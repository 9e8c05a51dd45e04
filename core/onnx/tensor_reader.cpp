#include "tensor_reader.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <climits>
#include <cstring>

#include "errors.hpp"
#include "tg/creation.hpp"
#include "tg/indexing.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

namespace fs = std::filesystem;
using Bytes = std::vector<std::byte>;

/// Of a sparse tensor, which is made dense as it loads.
constexpr std::int64_t largest_sparse_bytes = std::int64_t{1} << 31;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

std::uint64_t whole_number(const std::string& key, const std::string& text) {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) refuse("its {} '{}' is no whole number", key, text);
  return number;
}

std::int64_t checked_count(const Ints& shape) {
  constexpr std::int64_t most = std::int64_t{1} << 56;
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0 || (size > 0 && count > most / size)) {
      refuse("its shape {} is negative or too large", shape_text(shape));
    }
    count *= size;
  }
  return count;
}

/// The low `width` bytes of each number.
template <typename Numbers>
Bytes low_bytes(const Numbers& numbers, std::size_t width) {
  Bytes bytes(numbers.size() * width);
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return bytes;
}

Bytes typed_data(const proto::TensorProto& tensor, DType dtype) {
  if (dtype == kFloat32 || dtype == kComplex64) return low_bytes(tensor.float_data(), 4);
  if (dtype == kFloat64 || dtype == kComplex128) return low_bytes(tensor.double_data(), 8);
  if (dtype == kInt64) return low_bytes(tensor.int64_data(), 8);
  const auto width = static_cast<std::size_t>(element_size(dtype));
  if (dtype == kUInt32 || dtype == kUInt64) return low_bytes(tensor.uint64_data(), width);
  return low_bytes(tensor.int32_data(), width);
}

/// A byte for each element. The first of those that share one is in its low bits.
Bytes unpacked(std::span<const std::byte> packed, std::int64_t count, const ElementType& type) {
  const int bits = type.narrow_bits, sign = type.dtype == kInt8 ? 1 << (bits - 1) : 0;
  Bytes bytes(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const int field = std::to_integer<int>(packed[i * bits / 8] >> (i * bits % 8)) % (1 << bits);
    bytes[i] = static_cast<std::byte>((field ^ sign) - sign);
  }
  return bytes;
}

}  // namespace

void parse_message(std::span<const std::byte> bytes, google::protobuf::MessageLite& message) {
  if (bytes.empty()) refuse("it is empty");
  if (bytes.size() > INT_MAX) refuse("it is past protobuf's limit of 2 GiB; use external data");
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
  if (std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
          .starts_with("version https://git-lfs")) {
    refuse("it is a Git LFS pointer; run `git lfs pull`");
  }
  refuse("it has another format, is cut off or damaged, or nests too deeply");
}

ExternalData ExternalData::beside(const fs::path& model) {
  return ExternalData(model.has_parent_path() ? model.parent_path().string() : ".");
}

std::span<const std::byte> ExternalData::bytes_of(const proto::TensorProto& tensor,
                                                  std::size_t size) {
  std::string location;
  std::uint64_t offset = 0, length = size;
  for (const proto::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = whole_number(entry.key(), entry.value());
    if (entry.key() == "length") length = whole_number(entry.key(), entry.value());
  }
  if (!files_.contains(location)) {
    if (folder_.empty()) refuse("its data is in '{}', but no data_folder was given", location);
    files_.emplace(location, detail::read_whole_file(detail::path_inside(folder_, location)));
  }
  const std::span<const std::byte> file = files_.at(location).bytes;
  if (offset > file.size() || length > file.size() - offset) {
    refuse("'{}' has {} bytes, and so lacks the {} from {} on", location, file.size(), length,
           offset);
  }
  return file.subspan(offset, length);
}

Value read_tensor(const proto::TensorProto& tensor, ExternalData& external, Device device) {
  const std::optional<ElementType> type = element_type(tensor.data_type());
  if (tensor.data_type() == 0) refuse("it has no type");
  if (!type) throw Unsupported({missing_type(tensor.data_type())});
  const Ints shape(tensor.dims().begin(), tensor.dims().end());
  const std::int64_t count = checked_count(shape);
  const std::size_t size = type->narrow_bits != 0 ? (count * type->narrow_bits + 7) / 8
                                                  : count * element_size(type->dtype);
  Bytes own;
  std::span<const std::byte> bytes = std::as_bytes(std::span(tensor.raw_data()));
  if (tensor.data_location() == proto::TensorProto::EXTERNAL) {
    bytes = external.bytes_of(tensor, size);
  } else if (bytes.empty()) {
    own = typed_data(tensor, type->dtype);
    bytes = own;
  }
  if (bytes.size() != size) {
    refuse("its shape {} takes {} bytes, but it has {}", shape_text(shape), size, bytes.size());
  }
  if (type->narrow_bits != 0) {
    own = unpacked(bytes, count, *type);
    bytes = own;
  }
  Value value = from_bytes(bytes, shape, TensorOptions(device).dtype(type->dtype));
  value.narrow_bits = type->narrow_bits;
  if (fits_host(type->dtype, value.shape())) value.known = Value(read_known(value.stored)).known;
  return value;
}

Value read_tensor(const proto::SparseTensorProto& tensor, ExternalData& external, Device device) {
  const Ints shape(tensor.dims().begin(), tensor.dims().end());
  const Tensor values = read_tensor(tensor.values(), external, device).stored;
  const Tensor places = read_tensor(tensor.indices(), external, device).stored;
  const std::int64_t count = checked_count(shape);
  if (count * values.element_size() > largest_sparse_bytes)
    refuse("its shape {} takes more than {} bytes", shape_text(shape), largest_sparse_bytes);
  if (places.dim() != 1 && (places.dim() != 2 || places.size(1) != std::ssize(shape)))
    refuse("its indices {} do not suit its shape", shape_text(places.sizes()));
  const Tensor flat = zeros({count}, values.options());
  if (places.dim() == 1) return flat.scatter(0, places, values).view(shape);
  const std::vector<Tensor> coordinates = places.unbind(1);
  return flat.view(shape).index_put_({coordinates.begin(), coordinates.end()}, values);
}

Tensor load_tensor(const std::string& path, std::optional<Device> device) {
  const detail::FileContents file = detail::read_whole_file(path);
  const Device target = device ? *device : default_device();
  return in_context([&] { return fmt::format("cannot read '{}' as an ONNX tensor", path); },
                    [&] {
                      proto::TensorProto tensor;
                      parse_message(file.bytes, tensor);
                      ExternalData external = ExternalData::beside(path);
                      return read_tensor(tensor, external, target).stored;
                    });
}

}  // namespace tg::onnx
