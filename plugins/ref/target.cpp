#include "target.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::ref {
namespace {

constexpr std::uint32_t largest_grid = 0x7FFFFFFF;

tg_target default_target() {
  tg_target target{.size = sizeof(tg_target),
                   .flags = TG_TARGET_FMA,
                   .dtypes = sdk::all_dtypes,
                   .index_bits = 64,
                   .cores = 1,
                   .vector_bytes = 64,
                   .vector_registers = 32,
                   .cache_bytes = {32 << 10, 1 << 20, 16 << 20},
                   .cache_line_bytes = 64,
                   .max_group_invocations = 1,
                   .max_group_size = {1, 1, 1},
                   .max_grid = {largest_grid, largest_grid, largest_grid},
                   .binding_alignment = 1};
  for (int op = TG_OP_EXP; op <= TG_OP_SCALE; ++op) sdk::add_op(target, op);
  return target;
}

/// Threads, SHARED memory, subgroups and two matrix units.
void add_groups(tg_target& target) {
  target.max_group_invocations = target.max_group_size[0] = target.max_group_size[1] = 64;
  target.max_group_size[2] = 4;
  target.shared_bytes = 16 << 10;
  target.subgroup_size = 8;
  target.fragment_count = 2;
  target.fragments[0] = {8, 4, 16, TG_F16, TG_F32};
  target.fragments[1] = {4, 8, 8, TG_I8, TG_I32};
}

/// The figures are those of NVIDIA's H100 SXM, with the shapes of CUDA's wmma interface.
void pose_as_h100(tg_target& target) {
  sdk::add_op(target, TG_OP_STAGE);
  target.cores = 132;
  target.vector_bytes = 16;
  target.vector_registers = 255;
  target.cache_bytes[0] = 256 << 10;
  target.cache_bytes[1] = (50 << 20) / target.cores;
  target.cache_bytes[2] = 0;
  target.cache_line_bytes = 128;
  target.subgroup_size = 32;
  target.max_group_invocations = target.max_group_size[0] = target.max_group_size[1] = 1024;
  target.max_group_size[2] = 64;
  target.max_grid[1] = target.max_grid[2] = 65535;
  target.binding_alignment = 16;
  target.shared_bytes = 227 << 10;
  target.max_private_bytes = 512 << 10;
  target.fragment_count = 3;
  target.fragments[0] = {16, 16, 16, TG_F16, TG_F32};
  target.fragments[1] = {16, 16, 16, TG_BF16, TG_F32};
  target.fragments[2] = {16, 16, 16, TG_I8, TG_I32};
}

std::optional<std::uint8_t> dtype_named(std::string_view name) {
  for (std::uint8_t dtype = 0; dtype < sdk::dtype_count; ++dtype) {
    if (sdk::dtype_name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

template <typename Number>
std::optional<Number> number_after(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  Number number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + prefix.size(), end, number);
  return stop == end && error == std::errc{} ? std::optional(number) : std::nullopt;
}

/// An integer goes with its twin of the other sign. False for a dtype that every Target has.
bool drop_dtype(tg_target& target, int dtype) {
  const int twin = !sdk::is_integer(dtype) ? dtype : sdk::is_signed(dtype) ? dtype - 1 : dtype + 1;
  target.dtypes &= ~sdk::dtype_set(dtype, twin);
  if (!sdk::has_dtype(target, TG_I64)) target.index_bits = 32;
  return dtype != TG_BOOL && sdk::byte_size(dtype) != 4;
}

void drop_unusable_fragments(tg_target& target) {
  const auto unusable = std::ranges::remove_if(
      target.fragments, target.fragments + target.fragment_count, [&](const tg_fragment& shape) {
        return target.subgroup_size == 0 || !sdk::has_dtype(target, shape.input_dtype) ||
               !sdk::has_dtype(target, shape.accumulator_dtype);
      });
  target.fragment_count -= static_cast<std::uint32_t>(unusable.size());
  std::fill(unusable.begin(), std::end(target.fragments), tg_fragment{});
}

bool apply_switch(tg_target& target, std::string_view option) {
  if (option == "scalar") {
    target.vector_bytes = 0;
  } else if (option == "index32") {
    target.index_bits = 32;
  } else if (option == "nofma") {
    target.flags &= ~TG_TARGET_FMA;
  } else if (option == "flush") {
    target.flags |= TG_TARGET_FLUSHES_DENORMALS;
  } else if (option == "exclusive") {
    target.flags |= TG_TARGET_EXCLUSIVE_BINDINGS;
  } else if (option == "nomath") {
    std::ranges::fill(target.ops, 0);
  } else if (option == "nohalf") {
    target.dtypes &= ~sdk::half_dtypes;
  } else if (option == "nofragments") {
    target.fragment_count = 0;
  } else if (option == "words") {
    target.dtypes &= sdk::dtype_set(TG_BOOL, TG_U32, TG_I32, TG_F32);
    target.index_bits = 32;
    target.max_binding_bytes = std::uint64_t{1} << 32;
  } else if (option.starts_with("no") && dtype_named(option.substr(2))) {
    return drop_dtype(target, *dtype_named(option.substr(2)));
  } else if (option == "groups") {
    add_groups(target);
  } else if (option == "h100") {
    pose_as_h100(target);
  } else if (option == "basic") {
    return apply_switch(target, "nomath") && apply_switch(target, "nohalf");
  } else {
    // These are read later, from the Target's arch.
    return option == "claim" || option == "claim=products" || option == "count" ||
           option == "report" || number_after<std::uint32_t>("sample=", option) > 0U;
  }
  return true;
}

bool apply_number(tg_target& target, std::string_view option) {
  const auto set = [&]<typename Number>(std::string_view prefix, Number& field, auto is_valid) {
    const std::optional<Number> number = number_after<Number>(prefix, option);
    if (!number || !is_valid(*number)) return false;
    field = *number;
    return true;
  };
  const auto any = [](std::uint64_t) { return true; };
  const auto between = [](std::uint64_t low, std::uint64_t high) {
    return [=](std::uint64_t n) { return n >= low && n <= high; };
  };
  const auto power_between = [](std::uint64_t low, std::uint64_t high) {
    return [=](std::uint64_t n) { return (n & (n - 1)) == 0 && n >= low && n <= high; };
  };
  const auto positive = between(1, UINT64_MAX);
  if (set("grid=", target.max_grid[0], positive)) {
    target.max_grid[1] = target.max_grid[2] = target.max_grid[0];
    return true;
  }
  if (set("threads=", target.max_group_invocations, between(1, 1024))) {
    std::ranges::fill(target.max_group_size, target.max_group_invocations);
    return true;
  }
  return set("v", target.vector_bytes, power_between(8, 64)) ||
         set("registers=", target.vector_registers, positive) ||
         set("cores=", target.cores, positive) ||
         set("subgroup=", target.subgroup_size, power_between(0, 128)) ||
         set("shared=", target.shared_bytes, between(0, 1 << 24)) ||
         set("private=", target.max_private_bytes, any) ||
         set("bindings=", target.max_bindings, positive) ||
         set("binding_bytes=", target.max_binding_bytes, positive) ||
         set("scalars=", target.max_scalars, positive) ||
         set("align=", target.binding_alignment, power_between(1, 1 << 16)) ||
         set("loops=", target.max_loop_iterations, positive) ||
         set("line=", target.cache_line_bytes, power_between(4, 1024)) ||
         set("l1=", target.cache_bytes[0], positive) ||
         set("l2=", target.cache_bytes[1], positive) || set("l3=", target.cache_bytes[2], any);
}

/// Such as "fragment=16x8x16.f16.f32".
bool apply_fragment(tg_target& target, std::string_view option) {
  constexpr std::string_view prefix = "fragment=";
  if (!option.starts_with(prefix) || target.fragment_count == std::size(target.fragments))
    return false;
  const std::vector<std::string> words = sdk::split(option.substr(prefix.size()), '.');
  if (words.size() != 3 || !dtype_named(words[1]) || !dtype_named(words[2])) return false;
  std::vector<std::uint16_t> sizes;
  for (const std::string& size : sdk::split(words[0], 'x'))
    sizes.push_back(number_after<std::uint8_t>("", size).value_or(0));
  if (sizes.size() != 3 || std::ranges::count(sizes, 0) > 0) return false;
  target.fragments[target.fragment_count++] = {sizes[0], sizes[1], sizes[2], *dtype_named(words[1]),
                                               *dtype_named(words[2])};
  return true;
}

}  // namespace

bool has_option(const tg_target& target, std::string_view option) {
  return std::ranges::count(sdk::split(target.arch), option) > 0;
}

Counting counting_of(const tg_target& target) {
  Counting counting{.prints = has_option(target, "report")};
  counting.counts = counting.prints || has_option(target, "count");
  for (const std::string& option : sdk::split(target.arch))
    counting.sample = number_after<std::uint32_t>("sample=", option).value_or(counting.sample);
  return counting;
}

tg_target make_target(const tg_request& request) {
  sdk::require_renderer(request, "IR");
  tg_target target = default_target();
  sdk::name_target(target, "IR", request.arch);
  for (const std::string& option : sdk::split(request.arch)) {
    if (apply_switch(target, option) || apply_number(target, option) ||
        apply_fragment(target, option))
      continue;
    throw sdk::Failure(
        TG_INVALID_ARGUMENT,
        "unknown ARCH option '" + option +
            "', or a number out of range: REF takes h100, groups, scalar, v8, v16, v32, v64, "
            "index32, nofma, flush, exclusive, nomath, nohalf, basic, words, noDTYPE, nofragments, "
            "fragment=MxNxK.DTYPE.DTYPE, claim, claim=products, count, report, and with =N "
            "sample, cores, registers, threads, subgroup, shared, private, grid, loops, "
            "bindings, binding_bytes, scalars, align, line, l1, l2 and l3");
  }
  drop_unusable_fragments(target);
  return target;
}

}  // namespace tg::ref
