#include "tg/mnist.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <vector>

#include "graph/check.hpp"
#include "io/file.hpp"
#include "os/path.hpp"
#include "tg/creation.hpp"

namespace tg::data {
namespace {

namespace fs = std::filesystem;

/// A small gzip file can claim, and deliver, far more than any data set of this kind holds.
constexpr std::int64_t largest_contents = std::int64_t{1} << 31;
constexpr std::byte unsigned_byte_code{0x08};

/// An idx file of unsigned bytes: a magic number, big-endian sizes, and the elements.
class IdxReader {
 public:
  explicit IdxReader(const std::string& path) : file_(path) {
    // zlib passes a file that is not gzipped through, and closes the descriptor that it is given.
    stream_.reset(gzdopen(file_.new_descriptor(), "rb"));
    if (!stream_) refuse("the process has no memory or file descriptor left");
    gzbuffer(stream_.get(), 256 << 10);
  }

  std::vector<std::int64_t> read_shape(int dimensions) {
    const std::array expected{std::byte{}, std::byte{}, unsigned_byte_code,
                              static_cast<std::byte>(dimensions)};
    if (!std::ranges::equal(read(4), expected)) {
      refuse(fmt::format("it is not an idx{}-ubyte file, gzipped or plain", dimensions));
    }
    std::vector<std::int64_t> shape(dimensions);
    for (std::int64_t& size : shape) {
      for (const std::byte digit : read(4)) size = size * 256 + std::to_integer<int>(digit);
    }
    return shape;
  }

  std::vector<std::byte> read_elements(const std::vector<std::int64_t>& shape) {
    std::int64_t count = 1;
    for (const std::int64_t size : shape) {
      count *= size;
      if (count > largest_contents) refuse("its header claims more than the limit of 2 GiB");
    }
    std::vector<std::byte> elements = read(count);
    // This also makes zlib reach the checksum.
    std::byte extra{};
    if (read_some({&extra, 1}) > 0) refuse("it holds more than its header says");
    return elements;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    fail("cannot read '{}': {}", file_.path(), cause);
  }

  std::size_t read_some(std::span<std::byte> out) {
    const int count = gzread(stream_.get(), out.data(), static_cast<unsigned>(out.size()));
    int code = Z_OK;
    const std::string_view message = gzerror(stream_.get(), &code);
    if (code == Z_BUF_ERROR) refuse("it is cut off in the middle of its compressed data");
    // The message begins with zlib's name for the descriptor.
    if (code != Z_OK)
      refuse(fmt::format("it is damaged ({})", message.substr(message.find(' ') + 1)));
    return count;
  }

  /// Memory is taken as the bytes come, not as the header claims.
  std::vector<std::byte> read(std::size_t count) try {
    constexpr std::size_t piece = 1 << 20;
    constexpr std::size_t usual_most = 64 << 20;
    std::vector<std::byte> bytes;
    bytes.reserve(std::min(count, usual_most));
    while (bytes.size() < count) {
      const std::size_t done = bytes.size();
      bytes.resize(std::min(count, done + piece));
      const std::size_t arrived = done + read_some(std::span(bytes).subspan(done));
      if (arrived < bytes.size())
        refuse(fmt::format("it is cut off: at least {} bytes are missing", count - arrived));
    }
    return bytes;
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(
        fmt::format("cannot read '{}': the host has no room for {} bytes", file_.path(), count));
  }

  struct Close {
    void operator()(gzFile stream) const { gzclose(stream); }
  };
  io::InputFile file_;
  std::unique_ptr<gzFile_s, Close> stream_;
};

/// Archives and mirrors differ in a dot, and some unpack each file into a folder of its name.
std::string find_file(const fs::path& folder, const std::string& stem, int dimensions) {
  const std::string usual = fmt::format("{}-idx{}-ubyte", stem, dimensions);
  const std::string dotted = fmt::format("{}.idx{}-ubyte", stem, dimensions);
  for (const fs::path& place : {folder, folder / usual}) {
    for (const std::string& name : {usual, dotted, usual + ".gz", dotted + ".gz"}) {
      std::error_code error;
      if (fs::is_regular_file(place / name, error)) return os::to_utf8(place / name);
      if (error == std::errc::permission_denied)
        fail("cannot read '{}': {}", os::to_utf8(place), error.message());
    }
  }
  fail("the folder '{}' has no file {} or {}, with or without .gz", os::to_utf8(folder), usual,
       dotted);
}

struct Split {
  Tensor images, labels;
};

Split load_split(const fs::path& folder, const std::string& prefix, const TensorOptions& options) {
  const std::string image_path = find_file(folder, prefix + "-images", 3);
  const std::string label_path = find_file(folder, prefix + "-labels", 1);
  IdxReader images(image_path);
  IdxReader labels(label_path);
  const auto shape = images.read_shape(3);
  const auto label_shape = labels.read_shape(1);
  if (shape[0] != label_shape[0]) {
    fail("'{}' has {} images, but '{}' has {} labels", image_path, shape[0], label_path,
         label_shape[0]);
  }
  if (shape[0] > largest_contents / element_size(kInt64))
    fail("cannot read '{}': as int64, its labels pass the limit of 2 GiB", label_path);
  std::vector<std::int64_t> classes;
  for (const std::byte label : labels.read_elements(label_shape))
    classes.push_back(std::to_integer<int>(label));
  return {from_bytes(images.read_elements(shape), {shape[0], 1, shape[1], shape[2]},
                     options.dtype(kUInt8)),
          from_bytes(std::as_bytes(std::span(classes)), label_shape, options.dtype(kInt64))};
}

}  // namespace

Mnist load_mnist(const std::string& folder, std::optional<Device> device) {
  if (std::error_code error; !fs::is_directory(os::to_path(folder), error)) {
    fail("cannot read the data in '{}': {}", folder,
         error ? error.message() : "it is not a folder");
  }
  const TensorOptions options = device ? TensorOptions(*device) : TensorOptions();
  const Split train = load_split(os::to_path(folder), "train", options);
  const Split test = load_split(os::to_path(folder), "t10k", options);
  if (train.images.size(2) != test.images.size(2) || train.images.size(3) != test.images.size(3)) {
    fail("in '{}', the training images are {} by {}, but the test images are {} by {}", folder,
         train.images.size(2), train.images.size(3), test.images.size(2), test.images.size(3));
  }
  return {train.images, train.labels, test.images, test.labels};
}

}  // namespace tg::data
