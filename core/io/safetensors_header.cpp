#include "io/safetensors_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>

#include "graph/check.hpp"

namespace tg::io {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

/// The format's own limit.
constexpr std::uint64_t largest_header = 100'000'000;
constexpr int deepest_nesting = 16;
constexpr std::uint64_t length_bytes = 8;
constexpr const char* metadata_key = "__metadata__";
/// In the order of DType.
constexpr std::array<std::string_view, 13> dtype_names{
    "BOOL", "U8", "I8", "U16", "I16", "U32", "I32", "U64", "I64", "F16", "BF16", "F32", "F64"};

/// What is wrong with a file, without its path.
struct Flaw : Error {
  using Error::Error;
};

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Flaw(fmt::format(format, std::forward<Args>(args)...));
}

/// Of a file whose first bytes are no header's length.
const char* guess_kind(std::string_view start) {
  if (start.starts_with("version ")) return "it looks like a Git LFS pointer: run `git lfs pull`";
  if (start.starts_with("PK") || start.starts_with("\x80")) {
    return "it looks like a zip archive or a pickle, as torch.save writes";
  }
  if (start.starts_with("\x1F\x8B")) return "it looks gzipped";
  if (start.starts_with("GGUF")) return "it looks like GGUF";
  if (start.starts_with('<') || start.starts_with('{')) return "it looks like text";
  return "it is damaged, or has another format";
}

std::string read_header_text(const InputFile& file) {
  if (file.size() < length_bytes) refuse("it is cut off: it has only {} bytes", file.size());
  std::array<char, length_bytes> start{};
  file.read(0, std::as_writable_bytes(std::span(start)));
  const auto length = std::bit_cast<std::uint64_t>(start);
  if (length > largest_header) {
    refuse("its header claims {} bytes, and the limit is {}; {}", length, largest_header,
           guess_kind({start.data(), start.size()}));
  }
  if (length > file.size() - length_bytes) {
    refuse("it is cut off: its header needs {} bytes, and it has {}", length_bytes + length,
           file.size());
  }
  std::string text(length, '\0');
  file.read(length_bytes, std::as_writable_bytes(std::span(text)));
  return text;
}

/// Refuses deep nesting before the parser spends memory on it. The parser would also keep only the
/// last of two equal keys, so the outermost are counted here.
std::size_t count_outer_keys(std::string_view text) {
  std::size_t keys = 0;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == ':' && depth == 1) ++keys;
    if (c == '}' || c == ']') --depth;
    if (c == '{' || c == '[') ++depth;
    if (depth > deepest_nesting) refuse("its header nests more than {} deep", deepest_nesting);
  }
  return keys;
}

json parse(const std::string& text) {
  const std::size_t keys = count_outer_keys(text);
  json parsed;
  try {
    parsed = json::parse(text);
  } catch (const json::exception& error) {
    refuse("its header is not JSON: {:.200}", error.what());
  }
  if (!parsed.is_object()) refuse("its header is not a JSON object");
  if (parsed.size() != keys) refuse("its header has a name twice");
  return parsed;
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
  // Even an empty tensor has strides.
  std::int64_t extent = element_size(tensor.dtype);
  for (const std::int64_t size : tensor.shape) {
    if (__builtin_mul_overflow(extent, std::max<std::int64_t>(size, 1), &extent)) {
      refuse("the shape of '{}' is too large", name);
    }
  }
  const std::int64_t bytes = std::ranges::count(tensor.shape, 0) > 0 ? 0 : extent;
  if (bytes != offsets[1] - offsets[0]) {
    refuse("'{}' needs {} bytes for its shape and dtype, and has {}", name, bytes,
           offsets[1] - offsets[0]);
  }
  return tensor;
}

std::map<std::string, std::string> parse_metadata(const json& entry) {
  if (entry.is_null()) return {};
  if (!entry.is_object() || !std::all_of(entry.begin(), entry.end(),
                                         [](const json& value) { return value.is_string(); })) {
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
  try {
    const std::string text = read_header_text(file);
    const json entries = parse(text);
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
  } catch (const Flaw& flaw) {
    fail("cannot read '{}' as safetensors: {}", file.path(), flaw.what());
  }
}

std::string encode_header(const SafetensorsHeader& header) {
  json entries = json::object();
  if (!header.metadata.empty()) entries[metadata_key] = header.metadata;
  for (const StoredTensor& tensor : header.tensors) {
    if (tensor.name == metadata_key)
      fail("save_safetensors: the name {} is reserved", metadata_key);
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
