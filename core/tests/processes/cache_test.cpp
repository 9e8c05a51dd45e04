// Whatever is wrong with the disk cache, it only costs time.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "child.hpp"

namespace tg::test {
namespace {

constexpr int kernel_count = 6;
const std::string sums = "1 5 14 30 55 91";

/// Root may write anywhere until it gives up its capabilities.
void obey_permissions() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0) throw std::runtime_error("capset failed");
}

struct Cache {
  /// Sums of squares, each with a kernel of its own.
  std::string compute() const {
    set_cache_dir(folder.path());
    set_default_device("CPU");
    std::string text;
    for (std::vector<float> values{1}; values.size() <= kernel_count;
         values.push_back(values.back() + 1))
      text += (text.empty() ? "" : " ") + text_of(tensor(values).square().sum());
    return text;
  }

  /// The sums, and how many kernels were compiled for them.
  std::string run(const std::function<void()>& prepare = [] {}) const {
    return Child([&] {
             prepare();
             const std::string text = compute();
             return text + ", " + std::to_string(statistics().kernels_compiled);
           })
        .finish();
  }

  TempFolder folder;
  fs::path kernels = folder.path() / "kernels";
};

TEST_CASE_METHOD(Cache, "eight processes share one empty cache") {
  std::array<int, 2> gate{};
  REQUIRE(pipe(gate.data()) == 0);
  std::vector<Child> children;
  while (children.size() < 8) {
    children.emplace_back([&] {
      close(gate[1]);
      char none = 0;
      return read(gate[0], &none, 1) == 0 ? compute() : "the gate is broken";
    });
  }
  for (const int end : gate) close(end);
  for (const Child& child : children) CHECK(child.finish() == sums);
  CHECK(files_in(kernels).size() == kernel_count);
  CHECK(run() == sums + ", 0");
}

TEST_CASE_METHOD(Cache, "files that are cut off, altered or swapped are compiled again") {
  REQUIRE(run() == sums + ", 6");
  const std::vector<fs::path> files = files_in(kernels);
  const auto alter = [&](const fs::path& file, double place) {
    std::string bytes = contents_of(file);
    bytes[static_cast<std::size_t>(place * static_cast<double>(bytes.size() - 1))] ^= 1;
    folder.write(file, bytes);
  };
  for (int i = 0; i < kernel_count; ++i) alter(files[i], i / (kernel_count - 1.0));
  CHECK(run() == sums + ", 6");
  for (int i = 0; i < kernel_count; ++i)
    fs::resize_file(files[i], (fs::file_size(files[i]) - 1) * i / (kernel_count - 1));
  CHECK(run() == sums + ", 6");
  CHECK(run() == sums + ", 0");

  folder.write(files[0], contents_of(files[1]));
  folder.write(files[1], contents_of(files[1]) + "more");
  for (const int i : {2, 3, 4}) fs::remove(files[i]);
  fs::create_directory(files[2]);
  mkfifo(files[3].c_str(), S_IRWXU);
  fs::create_symlink("absent", files[4]);
  CHECK(run() == sums + ", 5");
}

TEST_CASE_METHOD(Cache, "a damaged file of schedules in the cache is written afresh") {
  const auto search = [] {
    set_beam(1);
    set_beam_seconds(1e-9);
  };
  const fs::path file = folder.write("schedules.txt", "tg schedules 1\n0123");
  CHECK_THAT(run(search), ContainsSubstring(sums + ", "));
  CHECK(std::ranges::count(contents_of(file), '\n') == 1 + kernel_count);
}

TEST_CASE_METHOD(Cache, "a read-only cache is read, and stays as it is") {
  REQUIRE(run() == sums + ", 6");
  const std::vector<fs::path> files = files_in(kernels);
  fs::remove(files[0]);
  fs::resize_file(files[1], 40);
  for (const fs::path& file : files_in(kernels)) fs::permissions(file, fs::perms::owner_read);
  fs::permissions(kernels, fs::perms::owner_read | fs::perms::owner_exec);
  for (int i = 0; i < 2; ++i) CHECK(run(obey_permissions) == sums + ", 2");
  CHECK(files_in(kernels).size() == kernel_count - 1);
  fs::permissions(kernels, fs::perms::owner_all);
}

TEST_CASE_METHOD(Cache, "a cache that cannot be made or filled only costs time") {
  SECTION("its folder is read-only") {
    fs::permissions(folder.path(), fs::perms::owner_read | fs::perms::owner_exec);
    CHECK(run(obey_permissions) == sums + ", 6");
    CHECK(!fs::exists(kernels));
  }
  SECTION("no file has room") {
    const auto limit_files = [] {
      std::signal(SIGXFSZ, SIG_IGN);
      const rlimit small{100, 100};
      setrlimit(RLIMIT_FSIZE, &small);
    };
    CHECK(run(limit_files) == sums + ", 6");
    CHECK(files_in(kernels).empty());
  }
}

}  // namespace
}  // namespace tg::test
