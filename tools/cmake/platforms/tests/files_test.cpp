// An application's files, through the shared library.
#include <fstream>
#include <numeric>

#include "support.hpp"

namespace tg::test {
namespace {

using NamedTensors = std::map<std::string, Tensor>;

TEST_CASE_METHOD(OddFolder, "weights are saved, mapped, and replaced while they are in use") {
  // The second lies past the 64 KiB at which Windows may begin a view.
  Floats many(50'000);
  std::iota(many.begin(), many.end(), 0.0F);
  const std::string file = path("poids é.safetensors");
  save_safetensors({{"a", tensor(many)}, {"b", tensor(many).neg()}}, file);
  {
    const NamedTensors old = load_safetensors(file);
    save_safetensors({{"b", tensor({1.0, 2.0})}}, file);
    CHECK(old.at("a").to_vector<float>() == many);
    CHECK(old.at("b").to_vector<float>().back() == -49'999);
    CHECK(load_safetensors(file).at("b").to_vector<float>() == Floats{1, 2});
  }
  trim();
  CHECK(names() == std::set<std::u8string>{u8"poids é.safetensors"});
}

TEST_CASE_METHOD(OddFolder, "shards and arrays come back as they went") {
  const NamedTensors weights{{"a", tensor({1.0, 2.0})}, {"b", tensor({3.0, 4.0})}};
  for (int round = 0; round < 2; ++round) {
    save_sharded_safetensors(weights, path("网.safetensors.index.json"), 8);
    CHECK(load_safetensors(path("")).at("b").to_vector<float>() == Floats{3, 4});
    CHECK(names().size() == 3);
  }
  // These bytes would change in a file that is opened as text.
  const std::vector<std::uint8_t> bytes{'\n', '\r', '\n', 0x1A, 0};
  save_npy(tensor(bytes), path("ü.npy"));
  CHECK(load_npy(path("ü.npy")).to_vector<std::uint8_t>() == bytes);
}

TEST_CASE_METHOD(OddFolder, "a data set is read through zlib") {
  using namespace std::string_view_literals;
  // `printf '\0\0\10\1\0\0\0\1\7' | gzip -n`
  constexpr auto label =
      "\37\213\10\0\0\0\0\0\0\3\143\140\340\140\144\140\140\140\144\7\0\216\55\305\231\11\0\0\0"sv;
  constexpr auto image = "\0\0\10\3\0\0\0\1\0\0\0\1\0\0\0\3\r\n\32"sv;
  for (const std::string split : {"train", "t10k"}) {
    std::ofstream(place(split + "-images-idx3-ubyte"), std::ios::binary) << image;
    std::ofstream(place(split + "-labels-idx1-ubyte.gz"), std::ios::binary) << label;
  }
  const data::Mnist mnist = data::load_mnist(path(""));
  CHECK(mnist.train_images.to_vector<float>() == Floats{13, 10, 26});
  CHECK(mnist.test_labels.item<int>() == 7);
}

TEST_CASE_METHOD(OddFolder, "a file that cannot be read or written is named") {
  const Tensor x = tensor({1.0});
  std::filesystem::create_directory(place("é"));
  CHECK_THROWS_WITH(load_npy(path("é")), ContainsSubstring("模型/é': it is a folder"));
  CHECK_THROWS_WITH(save_npy(x, path("é")), ContainsSubstring("模型/é': it is a folder"));
  CHECK_THROWS_WITH(load_npy(path("ø.npy")), ContainsSubstring("cannot read '" + path("ø.npy")));
  CHECK_THROWS_WITH(save_npy(x, path("ø/x.npy")), ContainsSubstring("cannot write '" + path("ø")));
#ifdef _WIN32
  CHECK_THROWS_WITH(save_npy(x, path("\xE9.npy")), ContainsSubstring("cannot write"));
#endif
  CHECK(names() == std::set<std::u8string>{u8"é"});
}

TEST_CASE_METHOD(OddFolder, "a second run finds its kernels in the cache") {
  set_use_disk(true);
  set_cache_dir(path("缓存"));
  for (const int hits : {0, 1}) {
    shutdown();
    const Device device("REF");
    const auto before = statistics(device).disk_cache_hits;
    CHECK((tensor({1.0, 2.0, 4.0}, device).reciprocal() - 1).to_vector<float>() ==
          Floats{0, -0.5, -0.75});
    CHECK(statistics(device).disk_cache_hits - before == hits);
  }
  CHECK(!std::filesystem::is_empty(place("缓存/kernels")));
}

TEST_CASE_METHOD(OddFolder, "images are written and read, or the build says why not") {
  const Tensor pixels = tensor(std::vector<std::uint8_t>{0, 9, 200, 255}).reshape({1, 2, 2});
#if TG_HAS_IMAGE_CODECS
  vision::write_png(pixels, path("ü.png"));
  CHECK(vision::read_image(path("ü.png")).to_vector<float>() == Floats{0, 9, 200, 255});
#else
  std::ofstream(place("ü.jpg"), std::ios::binary) << "\xFF\xD8\xFF\xE0";
  CHECK_THROWS_WITH(vision::write_png(pixels, path("ü.png")), ContainsSubstring("CODECS=OFF"));
  CHECK_THROWS_WITH(vision::read_image(path("ü.jpg")), ContainsSubstring("CODECS=OFF"));
#endif
}

}  // namespace
}  // namespace tg::test
