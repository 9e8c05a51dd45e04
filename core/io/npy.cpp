// A .npy file is a signature, a version, the length of a header, the header and the elements. The
// header is a dictionary in Python's syntax.

#include "tg/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <cstring>
#include <numeric>
#include <set>

#include "io/elements.hpp"
#include "io/file.hpp"
#include "tg/creation.hpp"

namespace tg {
namespace io {
namespace {

constexpr std::string_view npy_signature = "\x93NUMPY";
constexpr std::uint32_t largest_npy_header = 1 << 20;
/// In the order of DType. NumPy has no bfloat16.
constexpr std::array<std::string_view, 15> npy_codes{"b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8",
                                                     "i8", "f2", "",   "f4", "f8", "c8", "c16"};

struct NpyHeader {
  DType dtype{};
  bool is_big_endian = false;
  bool is_fortran = false;
  std::vector<std::int64_t> shape;
  std::uint64_t data_offset = 0;
};

class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    std::set<std::string_view> keys;
    expect("{");
    parse_items("}", [&] {
      const std::string_view key = quoted();
      if (!keys.insert(key).second) refuse("its header has '{}' twice", key);
      expect(":");
      parse_value(key);
    });
    if (keys.size() != 3) refuse("its header lacks descr, fortran_order or shape");
    skip_spaces();
    if (!rest_.empty()) refuse_syntax("its end");
    return header_;
  }

 private:
  void parse_value(std::string_view key) {
    if (key == "descr") {
      parse_dtype();
    } else if (key == "fortran_order") {
      header_.is_fortran = accept("True");
      if (!header_.is_fortran && !accept("False")) refuse_syntax("True or False");
    } else if (key == "shape") {
      expect("(");
      parse_items(")", [&] { header_.shape.push_back(size()); });
    } else {
      refuse("its header has the unknown key '{:.40}'", key);
    }
  }

  void parse_dtype() {
    if (accept("[") || accept("(")) refuse("it holds a structured array; save each field alone");
    const std::string_view descr = quoted();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O')) refuse("it holds pickled Python objects");
    const auto* const known = std::ranges::find(npy_codes, code);
    if (code.empty() || known == npy_codes.end())
      refuse("it has the dtype '{:.40}', which tg lacks", descr);
    header_.dtype = static_cast<DType>(known - npy_codes.begin());
    header_.is_big_endian = descr.starts_with('>');
  }

  template <typename ParseItem>
  void parse_items(std::string_view closing, const ParseItem& parse_item) {
    while (!accept(closing)) {
      parse_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view quoted() {
    skip_spaces();
    const std::size_t end =
        rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) refuse_syntax("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::int64_t size() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) refuse_syntax("a size");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // As Python 2 wrote them.
    return value;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_syntax(token);
  }

  [[noreturn]] void refuse_syntax(std::string_view expected) const {
    refuse("its header is damaged: expected {} at \"{}\"", expected,
           rest_.substr(0, std::min<std::size_t>(rest_.find('\n'), 20)));
  }

  std::string_view rest_;
  NpyHeader header_;
};

void require_bytes(const InputFile& file, std::uint64_t needed) {
  if (file.size() < needed)
    refuse("it is cut off: it needs at least {} bytes, and has {}", needed, file.size());
}

NpyHeader read_npy_header(const InputFile& file) {
  const std::string start = file.start();
  if (!npy_signature.starts_with(start.substr(0, npy_signature.size())))
    refuse("{}", guess_kind(start));
  constexpr std::size_t length_offset = 8;
  require_bytes(file, length_offset + sizeof(std::uint32_t));
  const int major = static_cast<unsigned char>(start[6]),
            minor = static_cast<unsigned char>(start[7]);
  if (major < 1 || major > 3 || minor != 0)
    refuse("it has version {}.{}, and tg reads 1.0, 2.0 and 3.0", major, minor);
  const std::size_t length_size = major == 1 ? 2 : 4, text_offset = length_offset + length_size;
  std::uint32_t length = 0;
  std::memcpy(&length, start.data() + length_offset, length_size);
  if (length > largest_npy_header)
    refuse("its header claims {} bytes, and the limit is {}", length, largest_npy_header);
  require_bytes(file, text_offset + length);
  NpyHeader header = NpyHeaderParser(file.text(text_offset, length)).parse();
  header.data_offset = text_offset + length;
  return header;
}

std::vector<std::byte> read_npy_elements(const InputFile& file, const NpyHeader& header) {
  const std::uint64_t count = stored_bytes(header.shape, header.dtype, "its array");
  const std::uint64_t end = header.data_offset + count;
  require_bytes(file, end);
  if (file.size() > end) refuse("it has {} bytes after its array", file.size() - end);
  std::vector<std::byte> bytes(count);
  file.read(header.data_offset, bytes);
  if (header.is_big_endian) {
    const std::int64_t width = element_size(header.dtype) / (is_complex(header.dtype) ? 2 : 1);
    for (auto number = bytes.begin(); number != bytes.end(); number += width)
      std::reverse(number, number + width);
  }
  return bytes;
}

/// Of version 1, which has room for any shape. The elements after it are aligned, as NumPy's are.
std::string encode_npy_header(const Tensor& tensor) {
  constexpr std::size_t alignment = 64, text_offset = 10;
  const std::vector<std::int64_t> shape = tensor.sizes();
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 tensor.element_size() == 1 ? '|' : '<',
                                 npy_codes.at(static_cast<std::size_t>(tensor.dtype())),
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.append(alignment - 1 - (text_offset + text.size()) % alignment, ' ').push_back('\n');
  return std::string(npy_signature) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

}  // namespace
}  // namespace io

void save_npy(const Tensor& tensor, const std::string& path) {
  if (!tensor.defined()) fail("save_npy: the tensor is undefined");
  if (tensor.dtype() == kBFloat16)
    fail("save_npy: NumPy has no bfloat16; convert to float32, or use save_safetensors");
  const std::string header = io::encode_npy_header(tensor);
  io::AtomicFile file(path);
  file.write(std::as_bytes(std::span(header)));
  file.write(tensor.to_bytes());
  file.commit();
}

Tensor load_npy(const std::string& path, std::optional<Device> device) {
  return io::reading(path, ".npy", [&] {
    const io::InputFile file(path);
    const io::NpyHeader header = io::read_npy_header(file);
    const std::vector<std::byte> bytes = io::read_npy_elements(file, header);
    const TensorOptions options = io::options_on(device, header.dtype);
    if (!header.is_fortran) return from_bytes(bytes, header.shape, options);
    std::vector<std::int64_t> backwards(header.shape.size());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    return from_bytes(bytes, std::vector(header.shape.rbegin(), header.shape.rend()), options)
        .permute(backwards);
  });
}

}  // namespace tg
