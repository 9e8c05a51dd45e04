#include <sys/resource.h>
#include <sys/stat.h>
#include <zlib.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "catch.hpp"
#include "temp_folder.hpp"
#include "tg/creation.hpp"
#include "tg/mnist.hpp"
#include "tg/safetensors.hpp"

namespace tg {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Sizes = std::vector<std::int64_t>;

struct Folder : test::TempFolder {
  std::string operator/(const std::string& name) const { return path() / name; }
  std::string read(const std::string& name) const {
    std::ifstream file(path() / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  std::ptrdiff_t count() const { return std::distance(fs::directory_iterator(path()), {}); }
};

std::string safetensors(const std::string& header, const std::string& data = "") {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + data;
}

std::string one_tensor(const std::string& dtype, const std::string& shape,
                       const std::string& offsets) {
  return R"({"w":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets +
         "}}";
}

std::string idx(const std::vector<std::uint32_t>& shape, const std::string& elements) {
  std::string bytes = "\0\0\x08"s + static_cast<char>(shape.size());
  for (const std::uint32_t size : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  return bytes + elements;
}

std::string gzipped(const Folder& folder, const std::string& bytes) {
  gzFile file = gzopen((folder / "scratch").c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return folder.read("scratch");
}

std::string training_images() { return idx({2, 2, 3}, "\0\1\2\3\4\5\6\7\10\11\12\xFF"s); }

void write_mnist(const Folder& folder, const std::string& separator = "-",
                 const std::string& suffix = "", bool compress = false) {
  const auto write = [&](const std::string& stem, const std::string& kind,
                         const std::string& bytes) {
    folder.write(stem + separator + kind + "-ubyte" + suffix,
                 compress ? gzipped(folder, bytes) : bytes);
  };
  write("train-images", "idx3", training_images());
  write("train-labels", "idx1", idx({2}, "\x09\xC8"));
  write("t10k-images", "idx3", idx({1, 2, 3}, "abcdef"));
  write("t10k-labels", "idx1", idx({1}, "\x03"));
}

}  // namespace

TEST_CASE("safetensors: misaligned and empty tensors load exactly") {
  const Folder folder;
  const std::string header =
      R"({"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"__metadata__":{"format":"pt"},)"
      R"("b":{"dtype":"F32","shape":[],"data_offsets":[1,5]},)"
      R"("d":{"dtype":"BF16","shape":[1],"data_offsets":[5,7]},)"
      R"("c":{"dtype":"F32","shape":[0,2],"data_offsets":[5,5]}})";
  const std::string path = folder.write(
      "odd",
      safetensors(header + (header.size() % 2 == 0 ? " " : ""), "\x07\0\0\x20\x40\xC0\x3F"s));
  const auto tensors = load_safetensors(path);
  REQUIRE(tensors.size() == 4);
  CHECK(tensors.at("a").item<int>() == 7);
  CHECK((tensors.at("b").dim() == 0 && tensors.at("b").item<float>() == 2.5F));
  CHECK(tensors.at("c").sizes() == Sizes{0, 2});
  CHECK((tensors.at("d").dtype() == kBFloat16 && tensors.at("d").item<float>() == 1.5F));
  CHECK(load_safetensors_metadata(path).at("format") == "pt");
}

TEST_CASE("safetensors: a saved file is padded, and has its wider dtypes first") {
  const Folder folder;
  save_safetensors({{"a", tensor({7}, kUInt8)}, {"b", tensor({2.5})}}, folder / "out");
  CHECK(folder.read("out") ==
        safetensors(R"({"a":{"data_offsets":[4,5],"dtype":"U8","shape":[1]},)"
                    R"("b":{"data_offsets":[0,4],"dtype":"F32","shape":[1]}}      )",
                    "\0\0\x20\x40\x07"s));
}

TEST_CASE("safetensors: every dtype, any name and any view survive a round trip") {
  const Folder folder;
  const std::string odd_name = "\"quoted\": {[\\\n ünï\0code"s;
  std::map<std::string, Tensor> saved{{odd_name, tensor({{1, 2, 3}, {4, 5, 6}}).t()},
                                      {"", zeros({2, 0})}};
  for (int number = 0; number <= static_cast<int>(kFloat64); ++number) {
    const auto dtype = static_cast<DType>(number);
    saved[std::string(to_string(dtype))] = tensor({0, 1, 100}, dtype);
  }
  save_safetensors(saved, folder / "all", {{odd_name, odd_name}});
  const auto loaded = load_safetensors(folder / "all", Device("REF"));
  REQUIRE(loaded.size() == saved.size());
  for (const auto& [name, original] : saved) {
    const Tensor& copy = loaded.at(name);
    CHECK((copy.dtype() == original.dtype() && copy.sizes() == original.sizes()));
    CHECK((copy.device() == Device("REF") && copy.to_bytes() == original.to_bytes()));
  }
  CHECK(loaded.at(odd_name).to_vector<int>() == std::vector{1, 4, 2, 5, 3, 6});
  CHECK(load_safetensors_metadata(folder / "all").at(odd_name) == odd_name);
  save_safetensors({}, folder / "none");
  CHECK(load_safetensors(folder / "none").empty());
}

TEST_CASE("safetensors: saving over a file keeps its tensors, links and permissions") {
  const Folder folder;
  fs::create_symlink("weights", folder / "latest");
  save_safetensors({{"w", tensor({8.0, 9.0})}}, folder / "latest");
  fs::permissions(folder / "weights", fs::perms::owner_read | fs::perms::owner_write);
  const auto tensors = load_safetensors(folder / "weights");
  save_safetensors(tensors, folder / "latest");
  CHECK(tensors.at("w").to_vector<float>() == std::vector{8.0F, 9.0F});
  CHECK(load_safetensors(folder / "weights").at("w").to_vector<float>() == std::vector{8.0F, 9.0F});
  CHECK(fs::is_symlink(folder / "latest"));
  CHECK(fs::status(folder / "weights").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(folder.count() == 2);
}

TEST_CASE("safetensors: a save that fails leaves the old file, and nothing else") {
  const Folder folder;
  const std::string path = folder.write("weights", "old");
  const Tensor large = ones({10'000}).realize();
  CHECK_THROWS_WITH(save_safetensors({{"w", Tensor()}}, path),
                    ContainsSubstring("'w' is undefined"));
  CHECK_THROWS_WITH(save_safetensors({{"\xFF", large}}, path), ContainsSubstring("UTF-8"));
  CHECK_THROWS_WITH(save_safetensors({{"__metadata__", large}}, path),
                    ContainsSubstring("reserved"));
  CHECK_THROWS_WITH(save_safetensors({}, folder.path()), ContainsSubstring("it is a folder"));
  CHECK_THROWS_WITH(save_safetensors({}, folder / "no/such"), ContainsSubstring("No such file"));

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string cause;
  try {
    save_safetensors({{"w", large}}, path);
  } catch (const Error& error) {
    cause = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  CHECK_THAT(cause, ContainsSubstring("File too large"));
  CHECK(folder.read("weights") == "old");
  CHECK(folder.count() == 1);
}

TEST_CASE("safetensors: a bad file is refused with the cause") {
  const Folder folder;
  const std::string byte = R"({"dtype":"U8","shape":[1],"data_offsets":[0,1]})";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"version https://git-lfs", "Git LFS"},
      {"PK\3\4 and so on", "torch.save"},
      {safetensors("{\"w\":"), "not JSON"},
      {safetensors("[]"), "not a JSON object"},
      {safetensors(std::string(100'000, '[')), "nests more than 16"},
      {safetensors(R"({"w":3})"), "'w' has no dtype"},
      {safetensors(R"({"__metadata__":{"epoch":3}})"), "object of strings"},
      {safetensors(R"({"w":)" + byte + R"(,"w":)" + byte + "}", "x"), "a name twice"},
      {safetensors(R"({"v":)" + byte + R"(,"w":)" + byte + "}", "x"), "overlaps"},
      {safetensors(one_tensor("F8_E4M3", "[1]", "[0,1]"), "x"), "F8_E4M3"},
      {safetensors(one_tensor("U8", "[-1]", "[0,1]"), "x"), "shape of 'w'"},
      {safetensors(one_tensor("U8", "[1.5]", "[0,1]"), "x"), "shape of 'w'"},
      {safetensors(one_tensor("U8", "[4294967296,4294967296]", "[0,0]")), "too large"},
      {safetensors(one_tensor("F32", "[2]", "[0,4]"), "xxxx"), "needs 8 bytes"},
      {safetensors(one_tensor("U8", "[1]", "[1,0]"), "x"), "a start and an end"},
      {safetensors(one_tensor("U8", "[1]", "[1,2]"), "xx"), "a gap"},
      {safetensors(one_tensor("U8", "[1]", "[0,1]"), "xx"), "belong to no tensor"},
      {safetensors(one_tensor("U8", "[1000000000000]", "[0,1000000000000]")), "cut off"}};
  for (const auto& [bytes, cause] : cases) {
    const std::string path = folder.write("bad", bytes);
    CHECK_THROWS_WITH(load_safetensors(path), ContainsSubstring(cause) && ContainsSubstring(path));
  }
  const std::string good = safetensors(one_tensor("U8", "[2]", "[0,2]"), "xx");
  for (std::size_t size = 0; size < good.size(); ++size) {
    CHECK_THROWS_WITH(load_safetensors(folder.write("cut", good.substr(0, size))),
                      ContainsSubstring("cut off"));
  }
  CHECK_THROWS_WITH(load_safetensors(folder / "absent"), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(load_safetensors(folder.path()), ContainsSubstring("it is a folder"));
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(load_safetensors(folder / "pipe"), ContainsSubstring("not a regular file"));
}

TEST_CASE("MNIST: every usual form of the files reads alike") {
  const Folder folder;
  // A browser may unpack a download and keep its name, so the suffix need not be true.
  write_mnist(folder, GENERATE("-", "."), GENERATE("", ".gz"), GENERATE(false, true));
  const data::Mnist mnist = data::load_mnist(folder.path());
  CHECK((mnist.train_images.dtype() == kUInt8 && mnist.train_labels.dtype() == kInt64));
  CHECK(mnist.train_images.sizes() == Sizes{2, 1, 2, 3});
  CHECK(mnist.train_images.to_vector<int>() == std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 255});
  CHECK(mnist.train_labels.to_vector<int>() == std::vector{9, 200});
  CHECK(mnist.test_images.to_vector<int>() == std::vector{97, 98, 99, 100, 101, 102});
  CHECK(mnist.test_labels.to_vector<int>() == std::vector{3});
}

TEST_CASE("MNIST: a file may lie in a folder of its own name") {
  const Folder folder;
  write_mnist(folder);
  fs::remove(folder / "t10k-labels-idx1-ubyte");
  CHECK_THROWS_WITH(data::load_mnist(folder.path()),
                    ContainsSubstring("no file t10k-labels-idx1-ubyte"));
  folder.write("t10k-labels-idx1-ubyte/t10k-labels-idx1-ubyte", idx({1}, "\x05"));
  CHECK(data::load_mnist(folder.path()).test_labels.item<int>() == 5);
}

TEST_CASE("MNIST: a bad file is refused with its name and the cause") {
  const Folder folder;
  write_mnist(folder);
  const auto refuses = [&](const std::string& bytes, const std::string& cause) {
    const std::string path = folder.write("train-images-idx3-ubyte", bytes);
    CHECK_THROWS_WITH(data::load_mnist(folder.path()),
                      ContainsSubstring(cause) && ContainsSubstring(path));
  };
  std::string compressed = gzipped(folder, training_images());
  for (const std::string& whole : {training_images(), compressed}) {
    for (std::size_t size = 0; size < whole.size(); ++size)
      refuses(whole.substr(0, size), "cut off");
  }
  compressed[compressed.size() - 6] ^= 1;
  refuses(compressed, "damaged (incorrect data check)");
  refuses("<!DOCTYPE html>", "not an idx3-ubyte file");
  refuses(training_images() + "x", "more than its header says");
  refuses(idx({2, 0xFFFFFFFF, 0xFFFFFFFF}, ""), "limit of 2 GiB");
  refuses(idx({3, 1, 1}, "abc"), "has 3 images");
  folder.write("train-images-idx3-ubyte", idx({2, 1, 1}, "ab"));
  CHECK_THROWS_WITH(data::load_mnist(folder.path()), ContainsSubstring("test images are 2 by 3"));
  CHECK_THROWS_WITH(data::load_mnist(folder / "absent"), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(data::load_mnist(folder / "scratch"), ContainsSubstring("not a folder"));
}

}  // namespace tg
