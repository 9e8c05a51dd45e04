#include "io/safetensors_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "io/elements.hpp"
#include "io/json.hpp"

namespace tg::io {
namespace {

using nlohmann::json;

/// The format's own limit.
constexpr std::uint64_t largest_header = 100'000'000;
constexpr std::uint64_t length_bytes = 8;
constexpr const char* metadata_key = "__metadata__";
/// In the order of DType. The format has no complex128.
constexpr std::array<std::string_view, 14> dtype_names{"BOOL", "U8",  "I8",  "U16", "I16",
                                                       "U32",  "I32", "U64", "I64", "F16",
                                                       "BF16", "F32", "F64", "C64"};

std::string read_header_text(const InputFile& file) {
  if (file.size() < length_bytes) refuse("it is cut off: it has only {} bytes", file.size());
  std::array<char, length_bytes> start{};
  file.read(0, std::as_writable_bytes(std::span(start)));
  const auto length = std::bit_cast<std::uint64_t>(start);
  if (length > largest_header) {
    refuse("its header claims {} bytes, and the limit is {}; {}", length, largest_header,
           guess_kind(file.start()));
  }
  if (length > file.size() - length_bytes) {
    refuse("it is cut off: its header needs {} bytes, and it has {}", length_bytes + length,
           file.size());
  }
  return file.text(length_bytes, length);
}

std::vector<std::int64_t> sizes_at(const json& entry, const char* field, const std::string& name) {
  const auto is_size = [](const json& value) {
    return value.is_number_unsigned() &&
           value.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
  };
  const auto found = entry.find(field);
  if (found == entry.end() || !found->is_array() ||
      !std::all_of(found->begin(), found->end(), is_size)) {
    refuse("the {} of '{}' is not a list of sizes", field, name);
  }
  return found->get<std::vector<std::int64_t>>();
}

StoredTensor parse_tensor(const std::string& name, const json& entry) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) refuse("'{}' has no dtype", name);
  const auto dtype_name = dtype->get<std::string>();
  const auto* const known = std::ranges::find(dtype_names, dtype_name);
  if (known == dtype_names.end()) refuse("'{}' has the dtype {}, which tg lacks", name, dtype_name);
  const auto offsets = sizes_at(entry, "data_offsets", name);
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    refuse("the data_offsets of '{}' are not a start and an end", name);
  }
  StoredTensor tensor{name, static_cast<DType>(known - dtype_names.begin()),
                      sizes_at(entry, "shape", name), static_cast<std::uint64_t>(offsets[0]),
                      static_cast<std::uint64_t>(offsets[1])};
  const std::uint64_t bytes = stored_bytes(tensor.shape, tensor.dtype, "'" + name + "'");
  if (bytes != tensor.end - tensor.begin) {
    refuse("'{}' needs {} bytes for its shape and dtype, and has {}", name, bytes,
           offsets[1] - offsets[0]);
  }
  return tensor;
}

std::map<std::string, std::string> parse_metadata(const json& entry) {
  if (entry.is_null()) return {};
  if (!is_object_of_strings(entry)) {
    refuse("its {} is not an object of strings", metadata_key);
  }
  return entry.get<std::map<std::string, std::string>>();
}

void require_exact_fit(const SafetensorsHeader& header, std::uint64_t file_size) {
  std::uint64_t end = 0;
  for (const StoredTensor& tensor : header.tensors) {
    if (tensor.begin < end) refuse("the data of '{}' overlaps another tensor's", tensor.name);
    if (tensor.begin > end) refuse("there is a gap before the data of '{}'", tensor.name);
    end = tensor.end;
  }
  end += header.data_offset;
  if (end > file_size) refuse("it is cut off: it needs {} bytes, and has {}", end, file_size);
  if (end < file_size) refuse("it has {} bytes that belong to no tensor", file_size - end);
}

}  // namespace

SafetensorsHeader read_header(const InputFile& file) {
  return reading(file.path(), "safetensors", [&] {
    const std::string text = read_header_text(file);
    const json entries = parse_json_object(text, "its header");
    SafetensorsHeader header{.data_offset = length_bytes + text.size()};
    for (const auto& [name, entry] : entries.items()) {
      if (name == metadata_key) {
        header.metadata = parse_metadata(entry);
      } else {
        header.tensors.push_back(parse_tensor(name, entry));
      }
    }
    std::ranges::sort(header.tensors, {},
                      [](const StoredTensor& t) { return std::pair(t.begin, t.end); });
    require_exact_fit(header, file.size());
    return header;
  });
}

std::string encode_header(const SafetensorsHeader& header) {
  json entries = json::object();
  if (!header.metadata.empty()) entries[metadata_key] = header.metadata;
  for (const StoredTensor& tensor : header.tensors) {
    if (tensor.name == metadata_key)
      fail("save_safetensors: the name {} is reserved", metadata_key);
    if (tensor.dtype == kComplex128) {
      fail(
          "save_safetensors: '{}' is complex128, which the format lacks; save its view_as_real, or "
          "use save_npy",
          tensor.name);
    }
    entries[tensor.name] = {{"dtype", dtype_names.at(static_cast<std::size_t>(tensor.dtype))},
                            {"shape", tensor.shape},
                            {"data_offsets", {tensor.begin, tensor.end}}};
  }
  std::string bytes(length_bytes, '\0');
  try {
    bytes += entries.dump();
  } catch (const json::type_error& error) {
    fail("save_safetensors: names and metadata must be UTF-8: {}", error.what());
  }
  bytes.append((length_bytes - bytes.size() % length_bytes) % length_bytes, ' ');
  const std::uint64_t length = bytes.size() - length_bytes;
  if (length > largest_header) {
    fail("save_safetensors: the header takes {} bytes, and the limit is {}", length,
         largest_header);
  }
  std::memcpy(bytes.data(), &length, length_bytes);
  return bytes;
}

}  // namespace tg::io
