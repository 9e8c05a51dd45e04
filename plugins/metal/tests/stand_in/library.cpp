// Clang lacks two things that MSL has: parameters that attributes fill, and variables of a function
// that lie in an address space. So each kernel gets an entry, and those variables are rewritten.
#include "library.hpp"

#include <fmt/core.h>

#include <regex>
#include <sstream>

#include "host_build.hpp"
#include "tg/sdk/entry.hpp"

namespace stand_in {
namespace {

std::string with_threadgroup_arrays(const std::string& source) {
  static const std::regex array(R"(\s*(?:alignas\(\d+\) )?threadgroup (\w+) (\w+)\[(.+)\];\s*)");
  std::istringstream lines(source);
  std::string result;
  int count = 0;
  std::string total;
  for (std::string line; std::getline(lines, line); result += line + '\n') {
    if (line.find("kernel void ") != std::string::npos) total.clear();
    std::smatch parts;
    if (line.find("threadgroup ") == std::string::npos || !std::regex_match(line, parts, array))
      continue;
    total += fmt::format(" + (sizeof({}[{}]) + 31) / 32 * 32", parts.str(1), parts.str(3));
    line = fmt::format(
        "static_assert({4} <= 32768, \"too much threadgroup memory\"); threadgroup {0}* const {1} "
        "= (threadgroup {0}*)shim::threadgroup_array({2}, sizeof({0}[{3}]));",
        parts.str(1), parts.str(2), count++, parts.str(3), total);
  }
  return result;
}

/// The expression that fills a kernel's parameter.
std::string argument_for(const std::string& parameter, Kernel& kernel) {
  static const std::regex form(R"(\s*(.*\W)\w+\s*\[\[\s*(\w+)(?:\((\d{1,4})\))?\s*\]\]\s*)");
  std::smatch parts;
  if (!std::regex_match(parameter, parts, form))
    throw std::runtime_error("a kernel's parameter has no attribute: " + parameter);
  std::string type = parts[1];
  if (parts[2] != "buffer") return fmt::format("shim::position<{}>(own->{})", type, parts.str(2));
  const int slot = std::stoi(parts[3]);
  if (slot >= shim::buffer_slots || (kernel.buffers >> slot & 1) != 0)
    throw std::runtime_error("a buffer's index is above 30, or is used twice: " + parameter);
  if (type.find("device") == std::string::npos && type.find("constant") == std::string::npos)
    throw std::runtime_error("a buffer needs the address space device or constant: " + parameter);
  kernel.buffers |= 1U << slot;
  const std::size_t reference = type.find('&');
  if (reference != std::string::npos) type[reference] = '*';
  return fmt::format("{}({})own->buffers[{}]", reference != std::string::npos ? "*" : "", type,
                     slot);
}

}  // namespace

std::map<std::string, Kernel> compile_msl(const std::string& source) {
  static const std::regex head(R"(kernel void (\w+)\s*\()");
  std::map<std::string, Kernel> kernels;
  std::string text = with_threadgroup_arrays(source);
  for (std::size_t at = 0; (at = source.find("kernel void ", at)) != std::string::npos; ++at) {
    const std::string start = source.substr(at, source.find('{', at) - at);
    std::smatch parts;
    if (!std::regex_search(start, parts, head)) continue;
    Kernel& kernel = kernels[parts[1]];
    kernel.meets = source.find("simd") != std::string::npos ||
                   source.find("threadgroup_barrier") != std::string::npos;
    std::string arguments;
    const std::string list = parts.suffix();
    for (const std::string& parameter : tg::sdk::split(list.substr(0, list.rfind(')'))))
      arguments += (arguments.empty() ? "" : ", ") + argument_for(parameter, kernel);
    text += fmt::format("extern \"C\" void enter_{0}(const shim::Thread* own) {{ {0}({1}); }}\n",
                        parts.str(1), arguments);
  }
  std::vector<std::string> options{"-std=c++14",
                                   "-O0",
                                   "-fsigned-char",
                                   "-fno-math-errno",
                                   "-fno-strict-float-cast-overflow",
                                   "-flax-vector-conversions=none",
                                   "-Wno-unknown-attributes",
                                   "-Wno-c++17-extensions"};
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) options.emplace_back("-mfma");
#endif
  const auto code =
      std::make_shared<tg::sdk::SharedObject>(build_for_host(text, TG_SHIM_HEADERS, options));
  for (auto& [name, kernel] : kernels) {
    kernel.code = code;
    kernel.entry = code->function<decltype(kernel.entry)>(("enter_" + name).c_str());
  }
  return kernels;
}

}  // namespace stand_in
