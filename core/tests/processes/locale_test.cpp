// Under a German locale, 1234.5 is written "1.234,5".
#include <clocale>
#include <locale>
#include <sstream>

#include "child.hpp"
#ifdef TG_HAS_ONNX
#include "tg/onnx.hpp"
#endif

namespace tg::test {
namespace {

void speak_german(const TempFolder& locales) {
  // C++ gets its own punctuation, since glibc leaks when it makes a named locale from LOCPATH.
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  std::locale::global(std::locale(std::locale(), new German));
  setenv("LOCPATH", locales.path().c_str(), 1);
  std::setlocale(LC_ALL, "de");
  std::array<char, 16> in_c{};
  std::snprintf(in_c.data(), in_c.size(), "%.1f", 0.5);
  if ((std::ostringstream() << in_c.data() << " " << 1234.5).str() != "0,5 1.234,5")
    throw std::runtime_error("the locale is not German");
}

/// All that tg writes for people, for compilers and to files, in the working directory.
std::string everything_written() {
  std::ostringstream out;
  setenv("TG_BEAM_SECONDS", "0.001", 1);
  set_use_disk(false);
  set_plugin_path({TG_EXAMPLES});
  const auto function = [](const std::vector<Tensor>& x) {
    return std::vector{(x[0].sigmoid() * 2469).sum()};
  };
  // Its source, its structured form and its IR. Lower levels have times in them.
  set_log_callback([&](int level, std::string_view text) { out << (level > 3 ? text : ""); });
  set_debug(6);
  for (const char* dev : {"CPU", "REF", "TEMPLATE"})
    out << function({zeros({3000}, Device(dev)).realize()})[0].to("CPU") << "\n";
  set_debug(0);

  set_default_device("REF");
  const Tensor x = full({3000}, 1234.5).realize();
  out << x << x.sizes() << x.to(kInt64)[0] << SymInt::variable("n", 1, 1, 2).str() << "\n";
  out << Child::result_or_error([&] { return text_of(x + ones({2000})); }) << "\n";

  save_npy(x, "x.npy");
  save_sharded_safetensors({{"x", x}}, "shards", 20'000);
  save_program(function, {x}, "program");
  out << load_npy("x.npy")[0] << load_safetensors("shards").at("x")[0]
      << Program("program")({x * 0})[0];
#ifdef TG_HAS_ONNX
  onnx::export_module([&](const Tensor& a) { return a * x + 0.25; }, x, "model.onnx",
                      {.external_data = true});
  out << onnx::Model("model.onnx")({x * 0})[0][0];
#endif
  for (const char* file : {"x.npy", "shards/model.safetensors.index.json",
                           "shards/model-00001-of-00001.safetensors", "program", "model.onnx"})
    out << contents_of(file);

  set_trace("trace.json");
  set_schedules("schedules.txt");
  set_beam(1);
  x.narrow(0, 0, 2).sqrt().realize();
  set_trace("");
  out << contents_of("schedules.txt").substr(0, 47);
  const std::string trace = contents_of("trace.json");
  out << trace.substr(trace.find_first_not_of("0123456789", trace.rfind("\"ts\":") + 5), 1);
  std::string text = out.str();
  std::ranges::replace(text, '\0', ' ');
  return text;
}

TEST_CASE("a German locale changes no kernel, text, file or setting") {
  const TempFolder locales;
  const std::string command =
      "localedef -i de_DE -f ISO-8859-1 '" + (locales.path() / "de").string() + "'";
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  const auto written = [&](bool in_german) {
    const TempFolder folder;
    const auto work = [&] {
      if (in_german) speak_german(locales);
      fs::current_path(folder.path());
      return everything_written();
    };
    return Child(work).finish();
  };
  const std::string german = written(true);
  CHECK_THAT(german, ContainsSubstring("tensor(3703500.") && ContainsSubstring("1234.5000") &&
                         ContainsSubstring("[3000]") && ContainsSubstring("tg schedules 1"));
  CHECK(german == written(false));
}

}  // namespace
}  // namespace tg::test
