#include "probe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "loader/registry.hpp"
#include "os/path.hpp"
#include "os/process.hpp"
#include "tg/creation.hpp"
#include "tg/ops.hpp"
#include "tg/runtime.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"
#include "tg/sdk/toolchain.hpp"

namespace tg::devices {
namespace {

/// Adds fields to the answer at once, so that they outlive a crash.
using Tell = std::function<void(const Json& fields)>;

Json describe(const tg_target& target) {
  Json dtypes = Json::array(), ops = Json::array(), fragments = Json::array();
  for (int dtype = 0; dtype < sdk::dtype_count; ++dtype) {
    if (sdk::has_dtype(target, dtype)) dtypes.push_back(sdk::dtype_name(dtype));
  }
  for (int op = 0; op < 64 * std::ssize(target.ops); ++op) {
    if (sdk::is_optional(op) && sdk::has_op(target, op)) ops.push_back(sdk::op_info(op).name);
  }
  for (std::size_t i = 0; i < target.fragment_count && i < std::size(target.fragments); ++i) {
    const tg_fragment& shape = target.fragments[i];
    fragments.push_back(fmt::format("{}x{}x{}:{}:{}", shape.m, shape.n, shape.k,
                                    sdk::dtype_name(shape.input_dtype),
                                    sdk::dtype_name(shape.accumulator_dtype)));
  }
  Json json;
  json["renderer"] = +target.renderer;
  json["arch"] = +target.arch;
  json["dtypes"] = dtypes;
  json["ops"] = ops;
  json["fma"] = (target.flags & TG_TARGET_FMA) != 0;
  json["flushes_denormals"] = (target.flags & TG_TARGET_FLUSHES_DENORMALS) != 0;
  json["exclusive_bindings"] = (target.flags & TG_TARGET_EXCLUSIVE_BINDINGS) != 0;
  json["index_bits"] = target.index_bits;
  json["cores"] = target.cores;
  json["vector_bytes"] = target.vector_bytes;
  json["vector_registers"] = target.vector_registers;
  json["cache_bytes"] = target.cache_bytes;
  json["cache_line_bytes"] = target.cache_line_bytes;
  json["subgroup_size"] = target.subgroup_size;
  json["max_group_invocations"] = target.max_group_invocations;
  json["max_group_size"] = target.max_group_size;
  json["max_grid"] = target.max_grid;
  json["max_bindings"] = target.max_bindings;
  json["max_scalars"] = target.max_scalars;
  json["binding_alignment"] = target.binding_alignment;
  json["max_binding_bytes"] = target.max_binding_bytes;
  json["shared_bytes"] = target.shared_bytes;
  json["max_private_bytes"] = target.max_private_bytes;
  json["max_loop_iterations"] = target.max_loop_iterations;
  json["fragments"] = fragments;
  return json;
}

void list_devices(const std::string& file, const std::string& wanted, const Tell& tell) {
  const loader::Plugin plugin = loader::load_plugin(os::to_path(file));
  const tg_plugin& table = *plugin.entry(TG_ABI_MAJOR, TG_ABI_MINOR);
  tell({{"name", plugin.name},
        {"aliases", plugin.aliases},
        {"version", plugin.version},
        {"abi", fmt::format("{}.{}", table.abi_major, table.abi_minor)}});
  loader::DevString dev = loader::parse_dev(wanted.empty() ? plugin.name : wanted);
  if (!plugin.answers_to(dev.name)) return;
  const std::uint32_t wanted_index = std::exchange(dev.index, 0);
  Json devices = Json::array();
  for (const loader::DeviceInfo& info : plugin.enumerate(dev, 0)) {
    if (wanted.empty() || dev.index == wanted_index) {
      devices.push_back({{"dev", dev.str()},
                         {"description", info.description},
                         {"memory_bytes", info.memory_bytes},
                         {"rank", info.rank},
                         {"emulated", info.rank <= TG_RANK_EMULATED},
                         {"target", describe(info.target)}});
    }
    ++dev.index;
  }
  if (devices.empty()) {
    throw Error(fmt::format("there is no index {}: the last device has index {}", wanted_index,
                            dev.index - 1));
  }
  tell({{"devices", devices}});
}

void try_kernel(const std::string& file, const std::string& dev, const Tell& tell) {
  set_use_disk(false);  // A cached kernel would hide a broken compiler.
  register_plugin(loader::load_plugin(os::to_path(file)).entry);
  const Device device(dev);
  tell({{"opens", true}});
  const auto actual = (tensor({1.0, 2.0, 3.0, 4.0}, device) * 2 + 1).to_vector<float>();
  if (actual != std::vector<float>{3, 5, 7, 9}) {
    throw Error(fmt::format("2 * [1, 2, 3, 4] + 1 gave [{}]", fmt::join(actual, ", ")));
  }
  shutdown();
}

}  // namespace

void answer(const std::string& question, const std::string& file, const std::string& dev,
            const std::string& answer_file) {
  os::die_with_parent();
  os::leave_no_core_file();
  // Not stdout, which drivers write to as well.
  std::ofstream out(os::to_path(answer_file), std::ios::binary);
  const Tell tell = [&](const Json& fields) { out << to_text(fields) << '\n' << std::flush; };
  try {
    if (question == "list") list_devices(file, dev, tell);
    if (question == "kernel") try_kernel(file, dev, tell);
    if (question == "default") tell({{"dev", default_device().str()}});
  } catch (const std::exception& error) {
    tell({{"error", error.what()}});
  }
  tell({{"finished", true}});
  std::_Exit(0);
}

Json Prober::ask(const std::string& question, const std::string& file,
                 const std::string& dev) const {
  const sdk::ScratchFolder folder;
  const std::string self = os::to_utf8(loader::own_binary());
  const sdk::ProgramResult result = sdk::run_program(
      {self, std::string(child_flag), question, file, dev, folder.path() + "/answer"}, seconds_);
  Json fields = Json::object();
  for (const std::string& line : sdk::split(folder.read("answer"), '\n')) {
    const Json part = Json::parse(line, nullptr, false);
    if (part.is_object()) fields.update(part);
  }
  if (fields.erase("finished") == 0) {
    std::string cause = "it " + (result.failure.empty() ? "ended the process" : result.failure);
    const std::vector<std::string> said = sdk::split(result.output, '\n');
    if (!said.empty()) cause += fmt::format(", after printing: {:.200}", said.back());
    fields["error"] = cause;
  }
  return fields;
}

Json Prober::list(const std::string& file, const std::string& dev) const {
  return ask("list", file, dev);
}

Json Prober::run_kernel(const std::string& file, const std::string& dev) const {
  return ask("kernel", file, dev);
}

Json Prober::find_default() const { return ask("default", "", ""); }

}  // namespace tg::devices
