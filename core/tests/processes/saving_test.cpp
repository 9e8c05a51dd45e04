// Every saver, stopped at each of its calls to the system in turn.
#include <csignal>

#include "child.hpp"
#include "interruption.hpp"
#ifdef TG_HAS_ONNX
#include "tg/onnx.hpp"
#endif

namespace tg::test {
namespace {

struct Saver {
  std::string name;
  /// Writes version 1 or 2.
  std::function<void(const std::string& path, int version)> save;
  /// Tells the version.
  std::function<std::string(const std::string& path)> load;
};

constexpr int weight_count = 600;

Tensor weights(int version) {
  return tensor(std::vector<float>(weight_count, 1)).mul(version).realize();
}

/// The one value that all its elements have.
std::string common_value(const Tensor& x) {
  return x.max().equal(x.min()) ? text_of(x.max()) : "a mixture";
}

std::map<std::string, Tensor> three_weights(int version) {
  return {{"a", weights(version)}, {"b", weights(version)}, {"c", weights(version)}};
}

std::string load_weights(const std::string& path) {
  const auto all = load_safetensors(path);
  return common_value(cat({all.at("a"), all.at("b"), all.at("c")}));
}

/// Of ones it makes the version. One version's graph with the other's weights does not.
auto network(int version) {
  return [w = weights(version), version](const std::vector<Tensor>& x) {
    return std::vector{version == 1 ? x[0] * w * w : x[0] * w * w - w};
  };
}

/// Each version adds the schedule of another kernel. A failure to store one is a warning.
void search(const std::string& path, int version) {
  std::string warning;
  set_log_callback([&](int /*level*/, std::string_view message) { warning = message; });
  set_schedules(path);
  set_beam(1);
  set_beam_seconds(1e-9);
  tensor(std::vector<float>(version)).exp().realize();
  set_log_callback({});
  if (!warning.empty()) throw Error(warning);
}

std::string count_schedules(const std::string& path) {
  set_schedules(path);
  tensor({1.0}).exp().realize();  // This reads the file.
  return std::to_string(std::ranges::count(contents_of(path), '\n') - 1);
}

std::vector<Saver> all_savers() {
  using Path = const std::string&;
  std::vector<Saver> savers{
      {"safetensors", [](Path path, int v) { save_safetensors(three_weights(v), path); },
       load_weights},
      {"shards", [](Path path, int v) { save_sharded_safetensors(three_weights(v), path, 5000); },
       load_weights},
      {"npy", [](Path path, int v) { save_npy(weights(v), path); },
       [](Path path) { return common_value(load_npy(path)); }},
      {"png",
       [](Path path, int v) { vision::write_png(weights(v).to(kUInt8).view({1, 20, -1}), path); },
       [](Path path) { return common_value(vision::read_image(path)); }},
      {"program", [](Path path, int v) { save_program(network(v), {weights(1)}, path); },
       [](Path path) { return common_value(Program(path)({weights(1)})[0]); }},
      {"schedules", search, count_schedules}};
#ifdef TG_HAS_ONNX
  for (const bool external : {false, true}) {
    savers.push_back({external ? "ONNX with external data" : "ONNX",
                      [=](Path path, int v) {
                        onnx::export_function(network(v), {weights(1)}, path,
                                              {.external_data = external});
                      },
                      [](Path path) { return common_value(onnx::Model(path)({weights(1)})[0]); }});
  }
#endif
  return savers;
}

std::string on_ref(const Child::Work& work) {
  const auto prepared = [&] {
    set_use_disk(false);
    set_default_device("REF");
    return work();
  };
  return Child(prepared, std::_Exit).finish();
}

std::ptrdiff_t count_all(const TempFolder& folder) {
  return std::distance(fs::recursive_directory_iterator(folder.path()), {});
}

TEST_CASE(
    "a save that is killed or finds the disk full leaves the old file, or the new one, whole") {
  const Saver saver = GENERATE(from_range(all_savers()));
  const Interruption how = GENERATE(Interruption::Kill, Interruption::FullDisk);
  const TempFolder original;
  const auto save = [&](const TempFolder& folder, int version) {
    saver.save(folder.path() / "saved", version);
    return "saved";
  };
  REQUIRE(on_ref([&] { return save(original, 1); }) == "saved");

  int olds = 0;
  for (int calls = 0;; ++calls) {
    const TempFolder folder;
    fs::copy(original.path(), folder.path(), fs::copy_options::recursive);
    const std::string outcome = on_ref([&] {
      interrupt_after(calls, how);
      const std::string text = Child::result_or_error([&] { return save(folder, 2); });
      return stop_interrupting() ? text : text + " undisturbed";
    });
    const std::string found = on_ref([&] { return saver.load(folder.path() / "saved"); });
    CAPTURE(saver.name, how, calls, outcome, found);
    olds += found == "1" ? 1 : 0;
    if (outcome == "saved undisturbed") {
      CHECK(found == "2");
      CHECK(count_all(folder) == count_all(original));
      CHECK(olds >= 3);  // A write, a sync and a rename at the least.
      break;
    }
    if (how == Interruption::Kill) {
      REQUIRE(outcome == "signal " + std::to_string(SIGKILL));
      CHECK((found == "1" || found == "2"));
    } else if (outcome == "saved") {
      CHECK(found == "2");
    } else {
      REQUIRE_THAT(outcome, ContainsSubstring("No space left on device"));
      CHECK(found == "1");
      CHECK(count_all(folder) == count_all(original));
    }
  }
}

}  // namespace
}  // namespace tg::test
