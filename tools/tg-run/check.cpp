#include "check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <tg/ops.hpp>
#include <tg/random.hpp>

#include "files.hpp"

namespace run {
namespace {

namespace fs = std::filesystem;

/// Those of ONNX's own runner.
constexpr double relative_tolerance = 1e-3, absolute_tolerance = 1e-7;

enum Verdict : std::uint8_t { Pass, Fail, Skip };

struct Outcome {
  Verdict verdict;
  std::string reason;
};

std::vector<fs::path> folders_in(const fs::path& parent) {
  std::vector<fs::path> found;
  std::error_code none;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, none)) {
    if (entry.is_directory(none)) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

template <typename T, typename Agree>
std::string first_difference(const tg::Tensor& got, const tg::Tensor& expected,
                             const Agree& agree) {
  const std::vector<T> ours = got.to_vector<T>(), theirs = expected.to_vector<T>();
  const auto [a, b] = std::ranges::mismatch(ours, theirs, agree);
  if (a == ours.end()) return "";
  return fmt::format("has {} at element {}, but should have {}", *a, a - ours.begin(), *b);
}

/// Empty if there is none.
std::string difference(const tg::Tensor& got, const tg::Tensor& expected) {
  if (type_of(got) != type_of(expected)) {
    return fmt::format("is {}, but should be {}", type_of(got), type_of(expected));
  }
  if (got.is_complex()) return difference(tg::view_as_real(got), tg::view_as_real(expected));
  if (!got.is_floating_point())
    return first_difference<std::int64_t>(got, expected, std::equal_to());
  const double share = got.dtype() == tg::kBFloat16 ? 0x1p-6 : relative_tolerance;
  return first_difference<double>(got, expected, [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= absolute_tolerance + share * std::abs(b);
  });
}

Outcome check_data(const tg::onnx::Model& model, const fs::path& data) {
  const auto numbered = [&](const char* role, std::size_t i) {
    return tg::onnx::load_tensor((data / fmt::format("{}_{}.pb", role, i)).string());
  };
  std::vector<tg::Tensor> inputs;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) inputs.push_back(numbered("input", i));
  const std::uint64_t draws = tg::default_generator().get_offset();
  const std::vector<tg::Tensor> outputs = model(inputs);
  if (tg::default_generator().get_offset() != draws) return {Skip, "it depends on random draws"};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string wrong = difference(outputs[i], numbered("output", i));
    if (!wrong.empty()) return {Fail, fmt::format("'{}' {}", model.outputs()[i].name, wrong)};
  }
  return {Pass};
}

Outcome check_folder(const fs::path& folder) {
  try {
    const tg::onnx::Model model((folder / "model.onnx").string());
    Outcome outcome{Fail, "it has no folder test_data_set_0"};
    for (const fs::path& data : folders_in(folder)) {
      if (!data.filename().string().starts_with("test_data_set_")) continue;
      outcome = check_data(model, data);
      if (outcome.verdict != Pass) break;
    }
    return outcome;
  } catch (const tg::onnx::Unsupported& error) {
    return {Skip, error.what()};
  } catch (const std::exception& error) {
    return {Fail, error.what()};
  }
}

}  // namespace

bool check_folders(const std::vector<std::string>& folders) {
  tg::default_device();  // A bad DEV is one error, and not one for each folder.
  const auto has_model = [](const fs::path& folder) {
    std::error_code none;
    return fs::exists(folder / "model.onnx", none);
  };
  std::array<int, 3> counts{};
  for (const std::string& given : folders) {
    std::vector<fs::path> cases = folders_in(given);
    if (has_model(given) || std::ranges::none_of(cases, has_model)) cases = {given};
    for (const fs::path& folder : cases) {
      const auto [verdict, reason] = check_folder(folder);
      ++counts[verdict];
      const fs::path name = (fs::absolute(folder) / "").lexically_normal().parent_path().filename();
      fmt::print("{} {}{}{}\n", std::array{"PASS", "FAIL", "UNSUPPORTED"}[verdict],
                 printable(name.string()), reason.empty() ? "" : ": ", printable(reason));
      std::fflush(stdout);
    }
  }
  fmt::print("{} passed, {} failed, {} skipped\n", counts[Pass], counts[Fail], counts[Skip]);
  return counts[Fail] == 0;
}

}  // namespace run
