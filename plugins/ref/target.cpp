#include "target.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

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

bool apply_switch(tg_target& target, std::string_view option) {
  if (option == "scalar") {
    target.vector_bytes = 0;
  } else if (option == "index32") {
    target.index_bits = 32;
  } else if (option == "nofma") {
    target.flags &= ~TG_TARGET_FMA;
  } else if (option == "nomath") {
    std::ranges::fill(target.ops, 0);
  } else if (option == "nohalf") {
    target.dtypes &= ~sdk::half_dtypes;
  } else if (option == "nof64") {
    target.dtypes &= ~(std::uint64_t{1} << TG_F64);
  } else if (option == "groups") {
    add_groups(target);
  } else {
    // The compiler reads these two from the Target's arch.
    if (option == "claim" || option == "claim=products") return true;
    return option == "basic" && apply_switch(target, "nomath") && apply_switch(target, "nohalf");
  }
  return true;
}

bool apply_number(tg_target& target, std::string_view option) {
  std::uint32_t number = 0;
  const auto is = [&](std::string_view prefix) {
    if (!option.starts_with(prefix)) return false;
    const char* end = option.data() + option.size();
    return std::from_chars(option.data() + prefix.size(), end, number).ptr == end && number > 0;
  };
  if (is("v") && std::has_single_bit(number) && number >= 8 && number <= 64) {
    target.vector_bytes = number;
  } else if (is("registers=")) {
    target.vector_registers = number;
  } else if (is("cores=")) {
    target.cores = number;
  } else if (is("bindings=")) {
    target.max_bindings = number;
  } else if (is("align=") && std::has_single_bit(number)) {
    target.binding_alignment = number;
  } else if (is("grid=")) {
    std::ranges::fill(target.max_grid, number);
  } else if (is("loops=")) {
    target.max_loop_iterations = number;
  } else if (is("l1=")) {
    target.cache_bytes[0] = number;
  } else if (is("l2=")) {
    target.cache_bytes[1] = number;
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool has_option(const tg_target& target, std::string_view option) {
  return std::ranges::count(sdk::split(target.arch), option) > 0;
}

tg_target make_target(const tg_request& request) {
  sdk::require_renderer(request, "IR");
  tg_target target = default_target();
  sdk::name_target(target, "IR", request.arch);
  for (const std::string& option : sdk::split(request.arch)) {
    if (apply_switch(target, option) || apply_number(target, option)) continue;
    throw sdk::Failure(
        TG_INVALID_ARGUMENT,
        "unknown ARCH option '" + option +
            "': REF takes scalar, v8, v16, v32, v64, index32, nofma, nomath, "
            "nohalf, basic, nof64, groups, claim, claim=products, registers=N, cores=N, "
            "bindings=N, align=N, grid=N, loops=N, l1=N and l2=N");
  }
  return target;
}

}  // namespace tg::ref
