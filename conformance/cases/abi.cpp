// The tables, the Target, and the calls that need no memory.
#include <algorithm>
#include <bit>
#include <cstring>
#include <future>

#include "optional_slot.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

const loader::Plugin& plugin_of(const Suite& suite) {
  return plugin_named(loader::parse_dev(suite.dev).name);
}

ir::Kernel storing(const Suite& suite, int value) {
  ir::Builder b;
  b.store(b.buffer(DType::Int32, 0), b.integer(suite.index_type(), 0),
          b.integer(DType::Int32, value));
  return b.finish("store");
}

void check_entry(const Suite& suite) {
  const loader::Plugin& plugin = plugin_of(suite);
  const tg_plugin* table = plugin.entry(TG_ABI_MAJOR, TG_ABI_MINOR + 100);
  expect(table != nullptr && table->abi_major == TG_ABI_MAJOR,
         "the entry refuses a core with a higher minor version");
  expect(table->name == plugin.name && table->build_id == plugin.build_id,
         "a second call of the entry gives another name or build_id");
  expect(!plugin.version.empty(), "the plugin has no version");
}

void check_target(const tg_target& target) {
  const auto is_padded = [](std::span<const char> field) {
    return field.back() == 0 &&
           std::all_of(std::ranges::find(field, 0), field.end(), std::logical_not());
  };
  expect(is_padded(target.renderer) && is_padded(target.arch) && target.reserved == 0,
         "the Target's unused bytes are not zero, and so the cache's key would vary");
  expect(target.index_bits == 32 || target.index_bits == 64, "index_bits is {}", target.index_bits);
  for (const int dtype :
       {TG_BOOL, TG_I32, TG_U32, TG_F32, target.index_bits == 64 ? TG_I64 : TG_I32}) {
    expect(sdk::has_dtype(target, dtype), "the core needs the dtype {}", sdk::dtype_name(dtype));
  }
  for (int dtype = TG_U8; dtype < sdk::dtype_count; ++dtype) {
    for (int integer = TG_U8; integer <= TG_I64 && sdk::has_dtype(target, dtype); ++integer) {
      expect(sdk::byte_size(integer) != sdk::byte_size(dtype) || sdk::has_dtype(target, integer),
             "the Target has {} but lacks {}", sdk::dtype_name(dtype), sdk::dtype_name(integer));
    }
  }
  expect(sdk::has_dtype(target, TG_I64) || target.max_binding_bytes - 1 < std::uint64_t{4} << 31,
         "without i64, max_binding_bytes must keep a word's index within i32");
  for (const auto& [name, value] : {std::pair{"vector_bytes", target.vector_bytes},
                                    {"subgroup_size", target.subgroup_size},
                                    {"binding_alignment", target.binding_alignment}}) {
    expect(value == 0 || std::has_single_bit(value), "{} is {}, not a power of two", name, value);
  }
  expect(within(target.max_group_invocations, target.subgroup_size) == target.subgroup_size,
         "a subgroup is larger than a group");
  expect(target.fragment_count <= std::size(target.fragments), "fragment_count is too high");
  expect(target.fragment_count == 0 || target.subgroup_size > 0, "fragments need subgroups");
}

void check_enumeration(const Suite& suite) {
  const loader::DevString dev = loader::parse_dev(suite.dev);
  const loader::DeviceInfo info = plugin_of(suite).enumerate(dev, 0).at(dev.index);
  expect(!info.description.empty(), "the device has no description");
  expect(std::memcmp(&info.target, &suite.target, sizeof(tg_target)) == 0,
         "the Target differs from one process to the next");
}

void check_description(const Suite& suite) {
  loader::DevString dev = loader::parse_dev(suite.dev);
  if (dev.arch.empty()) dev.arch = loader::to_lower(suite.target.arch);
  const tg_request request = dev.request(0);
  const tg_device_sink ignored{nullptr, [](void*, const tg_device_info*) {}};
  call_optional("describe", plugin_of(suite).device.describe, &request, &ignored);
  const tg_target target = described_target(dev.str());
  check_target(target);
  expect(!compile(dev.name, target, storing(suite, 1)).blob.empty(), "the blob is empty");
}

void check_missing_device(const Suite& suite) {
  const loader::DevString dev = loader::parse_dev(suite.dev);
  const loader::Plugin& plugin = plugin_of(suite);
  const std::size_t count = plugin.enumerate(dev, 0).size();
  const tg_request request = dev.request(0);
  tg_device* device = nullptr;
  loader::Sink error;
  expect(plugin.device.open(&request, count, &device, error.get()) != TG_OK,
         "open accepts index {}, though enumerate adds only {}", count, count);
  expect(!error.take().empty(), "open failed without writing a cause");
}

void check_compile_is_pure(const Suite& suite) {
  const auto blob_of = [&](int value, bool with_text) {
    return compile(plugin_of(suite).name, suite.target, storing(suite, value), with_text).blob;
  };
  leave_note(ir::to_text(storing(suite, 1)));
  const std::string first = blob_of(1, false);
  const std::string second = blob_of(2, false);
  expect(!first.empty() && first != second, "two different kernels give the same blob");
  expect(blob_of(1, true) == first, "the same kernel gives another blob the second time");
  const loader::Plugin& plugin = plugin_of(suite);
  const auto in_thread = [&](int value) {
    return std::async(std::launch::async, [&, kernel = storing(suite, value)] {
      const tg_kernel view = kernel.view();
      loader::Sink blob;
      const tg_compile_output output{sizeof output, blob.get()};
      call("compile", plugin.compiler.compile, &suite.target, &view, &output);
      return blob.take();
    });
  };
  std::array threads{in_thread(1), in_thread(2)};
  expect(threads[0].get() == first && threads[1].get() == second,
         "two threads that compile at once get other blobs than one alone");
}

/// The blob is made before any device is open, and outlives the first.
void check_reopening(const Suite& suite) {
  leave_note(ir::to_text(storing(suite, 1)));
  const std::string blob = compile(plugin_of(suite).name, suite.target, storing(suite, 1)).blob;
  for (int round = 0; round < 2; ++round) Rig(suite.dev).load(blob);
}

}  // namespace

void add_abi_cases(Suite& suite) {
  suite.add("abi/entry", [&] { check_entry(suite); });
  suite.add("abi/target", [&] { check_target(suite.target); });
  suite.add("abi/enumerate", [&] { check_enumeration(suite); });
  suite.add("abi/missing-device", [&] { check_missing_device(suite); });
  suite.add("abi/extension", [&] {
    const auto extension = plugin_of(suite).device.extension;
    if (extension == nullptr) throw Skip{"the plugin has no extension slot"};
    expect(extension("no such extension") == nullptr, "an unknown extension has a table");
  });
  suite.add("abi/compile", [&] { check_compile_is_pure(suite); });
  suite.add("abi/describe", [&] { check_description(suite); });
  suite.add("abi/compile-source", [&] {
    const auto slot = plugin_of(suite).compiler.compile_source;
    if (slot == nullptr) throw Skip{"the plugin has no compile_source slot"};
    const ir::Kernel empty{.name = "unknown"};
    const tg_kernel signature = empty.view();
    loader::Sink blob;
    loader::Sink error;
    const tg_compile_output output{sizeof output, blob.get()};
    expect(slot(&suite.target, "no such language", "", &signature, &output, error.get()) ==
               TG_DECLINED,
           "source in an unknown language is not declined");
  });
  suite.add("abi/open-load-close", [&] { check_reopening(suite); });
}

}  // namespace tg::conformance
