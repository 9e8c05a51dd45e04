#include <sys/resource.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <complex>
#include <csignal>

#include "support.hpp"
#include "tg/mnist.hpp"
#include "tg/ops.hpp"
#include "tg/runtime.hpp"
#include "tg/safetensors.hpp"

namespace tg {
namespace {

std::string safetensors(const std::string& header, const std::string& data = "") {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + data;
}

std::string one_tensor(const std::string& dtype, const std::string& shape,
                       const std::string& offsets) {
  return R"({"w":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets +
         "}}";
}

std::map<std::string, Tensor> three_tensors(double value) {
  return {{"a", full({2}, value)}, {"b", full({2}, value)}, {"c", full({9}, value)}};
}

bool all_are(const std::map<std::string, Tensor>& tensors, double value) {
  return tensors.size() == 3 && std::ranges::all_of(tensors, [&](const auto& named) {
           return named.second.template to_vector<double>() ==
                  std::vector(named.second.numel(), value);
         });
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
  for (int number = 0; number <= static_cast<int>(kComplex64); ++number) {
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
  CHECK_THROWS_WITH(save_safetensors({{"z", large.to(kComplex128)}}, path),
                    ContainsSubstring("'z' is complex128"));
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
      {safetensors(std::string(100'000, '[')), "nests more than 64"},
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

TEST_CASE("safetensors: mapped tensors take no memory, and a write leaves the file alone") {
  const Folder folder;
  const std::string path = folder / "weights";
  save_safetensors({{"w", ones({1 << 16})}, {"z", ones({1 << 16}, kComplex64)}}, path);
  const std::string before = folder.read("weights");
  const Device cpu("CPU");
  const std::int64_t in_use = statistics(cpu).bytes_in_use;
  const auto tensors = load_safetensors(path, cpu);
  CHECK(statistics(cpu).bytes_in_use == in_use);
  tensors.at("w").add_(1);
  *tensors.at("z").data_ptr<std::complex<float>>() = 3;
  CHECK(folder.read("weights") == before);
  fs::remove(path);
  CHECK(tensors.at("w").sum().item<int>() == 2 << 16);
  CHECK(real(tensors.at("z")).sum().item<int>() == 2 + (1 << 16));
}

TEST_CASE("safetensors: a file is unmapped with its last tensor") {
  const Folder folder;
  const auto is_mapped = [&] {
    return folder.read("/proc/self/maps").find(folder / "weights") != std::string::npos;
  };
  save_safetensors(three_tensors(1), folder / "weights");
  Tensor kept = load_safetensors(folder / "weights", Device("CPU")).at("c");
  CHECK((kept.sum().item<int>() == 9 && is_mapped()));
  kept = Tensor();
  trim();
  CHECK(!is_mapped());
}

TEST_CASE("safetensors: copies outlive the file's contents") {
  const Folder folder;
  save_safetensors(three_tensors(1), folder / "weights");
  const auto tensors = load_safetensors(folder / "weights", {}, Loading::Copy);
  fs::resize_file(folder / "weights", 0);
  CHECK(all_are(tensors, 1));
}

TEST_CASE("safetensors: kernels read odd bools and misaligned numbers rightly") {
  const Folder folder;
  const std::string header = R"({"m":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3]},)"
                             R"("z":{"dtype":"C64","shape":[1],"data_offsets":[3,11]}})";
  const std::string padding(GENERATE(range(0, 8)), ' ');
  const std::string path =
      folder.write("odd", safetensors(header + padding, "\0\2\xFF\0\0\x20\x40\0\0\x80\xBF"s));
  const auto tensors = load_safetensors(path, Device(GENERATE("CPU", "REF", "REF::h100")),
                                        GENERATE(Loading::Map, Loading::Copy));
  CHECK(tensors.at("m").sum().item<int>() == 2);
  CHECK(view_as_real(tensors.at("z") * 2).to_vector<float>() == std::vector{5.0F, -2.0F});
}

TEST_CASE("shards: they keep to the limit, and load from the index or its folder") {
  const Folder folder;
  save_sharded_safetensors(three_tensors(1), folder / "new/net", 16, {{"epoch", "3"}});
  CHECK(folder.read("new/net/model.safetensors.index.json") == R"({
  "metadata": {
    "total_size": 52
  },
  "weight_map": {
    "a": "model-00001-of-00002.safetensors",
    "b": "model-00001-of-00002.safetensors",
    "c": "model-00002-of-00002.safetensors"
  }
}
)");
  CHECK(all_are(load_safetensors(folder / "new/net"), 1));
  CHECK(all_are(load_safetensors(folder / "new/net/model.safetensors.index.json"), 1));
  CHECK(load_safetensors_metadata(folder / "new/net").at("epoch") == "3");
  CHECK_THROWS_WITH(save_sharded_safetensors({}, folder.path(), 16),
                    ContainsSubstring("no tensors"));
  CHECK_THROWS_WITH(save_sharded_safetensors(three_tensors(1), folder.path(), 0),
                    ContainsSubstring("0 bytes"));
}

TEST_CASE("shards: a new set replaces the old one, whose mapped tensors stay") {
  const Folder folder;
  folder.write("notes.txt", "");
  save_sharded_safetensors(three_tensors(1), folder.path(), 16);
  const auto old = load_safetensors(folder.path());
  save_sharded_safetensors(three_tensors(2), folder.path(), 16);
  save_sharded_safetensors(three_tensors(3), folder.path(), 1);
  CHECK((all_are(old, 1) && all_are(load_safetensors(folder.path()), 3)));
  CHECK(folder.count() == 5);

  auto unsavable = three_tensors(4);
  unsavable["\xFF"] = ones({1});
  CHECK_THROWS_WITH(save_sharded_safetensors(unsavable, folder.path(), 1),
                    ContainsSubstring("UTF-8"));
  CHECK(all_are(load_safetensors(folder.path()), 3));
  CHECK(folder.count() == 5);
}

TEST_CASE("shards: a folder gives the one set of weights that it holds") {
  const Folder folder;
  save_safetensors(three_tensors(0), folder / "model-00001-of-00002.safetensors");
  CHECK_THROWS_WITH(load_safetensors(folder.path()), ContainsSubstring("no whole"));
  save_safetensors(three_tensors(1), folder / "net.safetensors");
  folder.write("._net.safetensors", "left by macOS");
  CHECK(all_are(load_safetensors(folder.path()), 1));
  save_sharded_safetensors(three_tensors(2), folder / "net.safetensors.index.json", 16);
  CHECK_THROWS_WITH(load_safetensors(folder.path()),
                    ContainsSubstring("net.safetensors and net.safetensors.index.json"));
  save_sharded_safetensors(three_tensors(3), folder.path(), 16);
  CHECK(all_are(load_safetensors(folder.path()), 3));
  CHECK(all_are(load_safetensors(folder / "model-00001-of-00002.safetensors"), 0));
}

TEST_CASE("shards: an index must be whole, stay in its folder and agree with its shards") {
  const Folder folder;
  const std::string index = folder.write("net/model.safetensors.index.json", "");
  save_safetensors({{"a", ones({1})}, {"b", ones({1})}}, folder / "blob");
  folder.write("net/parts/0", folder.read("blob"));
  fs::create_symlink("parts/0", folder / "net/ab");
  fs::create_symlink("../blob", folder / "net/far");
  fs::create_directory_symlink("..", folder / "net/up");
  fs::create_symlink("loop", folder / "net/loop");
  folder.write("net/cut", folder.read("blob").substr(0, 20));
  const std::string good = R"({"weight_map":{"a":"ab","b":"./ab"}})";
  folder.write(index, "\xEF\xBB\xBF" + good + "\r\n");
  CHECK(load_safetensors(index).size() == 2);
  CHECK(load_safetensors(folder.write("net/INDEX.JSON", good)).size() == 2);
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"a":"../blob","b":"../blob"})", "not a file inside the model's folder"},
      {R"({"a":")" + folder / "blob" + "\"}", "not a file inside the model's folder"},
      {R"({"a":"ab\u0000x"})", "not a file inside the model's folder"},
      {R"({"a":"far","b":"far"})", "not a file inside the model's folder"},
      {R"({"a":"up/blob","b":"up/blob"})", "not a file inside the model's folder"},
      {R"({"a":"..\\blob"})", "not a file inside the model's folder"},
      {R"({"a":"C:blob"})", "not a file inside the model's folder"},
      {R"({"a":"loop"})", "symbolic links"},
      {R"({"a":"ab"})", "holds 'b'"},
      {R"({"a":"ab","b":"ab","c":"ab"})", "lacks 'c'"},
      {R"({"a":"cut","a":"ab","b":"ab"})", "a name twice"},
      {R"({"a":"absent"})", "No such file"},
      {R"({"a":"cut"})", "cut off"},
      {R"({"a":1})", "no weight_map"},
      {"{}", "no weight_map"}};
  for (const auto& [weight_map, cause] : cases) {
    folder.write(index, R"({"weight_map":)" + weight_map + "}");
    CHECK_THROWS_WITH(load_safetensors(index), ContainsSubstring(cause));
  }
  for (std::size_t size = 0; size < good.size(); ++size) {
    CHECK_THROWS_WITH(load_safetensors(folder.write(index, good.substr(0, size))),
                      ContainsSubstring("cut off"));
  }
}

TEST_CASE("shards: a snapshot in Hugging Face's cache reaches its blobs, and nothing else") {
  const Folder folder;
  const std::string model = "hub/models--a--b/", snapshot = model + "snapshots/1/unet/";
  const std::string index =
      folder.write(snapshot + "model.safetensors.index.json", R"({"weight_map":{"a":"shard"}})");
  save_safetensors({{"a", ones({1})}}, folder / "secret");
  for (const std::string& copy : {model + "blobs/own", model + "refs/main", "hub/blobs/ab/abcd"s,
                                  "hub/models--c--d/blobs/other"s, "elsewhere/own"s})
    folder.write(copy, folder.read("secret"));
  fs::create_symlink("../../blobs/ab/abcd", folder / (model + "blobs/shared"));
  fs::create_symlink(folder / "secret", folder / (model + "blobs/far"));
  const auto load_through = [&](const std::string& target) {
    fs::remove(folder / (snapshot + "shard"));
    fs::create_symlink("../../../" + target, folder / (snapshot + "shard"));
    return load_safetensors(index).size();
  };
  CHECK(load_through("blobs/own") == 1);
  CHECK(load_through("blobs/shared") == 1);
  for (const char* target : {"blobs/far", "refs/main", "../models--c--d/blobs/other"})
    CHECK_THROWS_WITH(load_through(target), ContainsSubstring("not a file inside"));
  fs::remove_all(folder / (model + "blobs"));
  fs::create_directory_symlink(folder / "elsewhere", folder / (model + "blobs"));
  CHECK_THROWS_WITH(load_through("blobs/own"), ContainsSubstring("not a file inside"));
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
  folder.write("train-images-idx3-ubyte", idx({1 << 30, 0, 0}, ""));
  folder.write("train-labels-idx1-ubyte", idx({1 << 30}, ""));
  CHECK_THROWS_WITH(data::load_mnist(folder.path()), ContainsSubstring("labels pass the limit"));
}

}  // namespace tg
