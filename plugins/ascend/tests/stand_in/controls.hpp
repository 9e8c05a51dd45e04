// What a test can ask of the stand-in, beyond AscendCL.
#pragma once

#include <cstdint>
#include <string>

namespace model {

struct Counters {
  /// Lanes that the vector unit computed, and products that the cube added.
  std::int64_t vector_lanes = 0, cube_products = 0;
  /// Those of the products whose factors were float16 or bfloat16.
  std::int64_t half_products = 0;
  /// Elements that the scalar unit read or wrote, in any memory.
  std::int64_t scalar_accesses = 0;
  /// Copied to or from a queue with two buffers or more, and to or from any other buffer.
  std::int64_t double_buffered_bytes = 0, single_buffered_bytes = 0;
  /// Copies from global memory that did not have to wait for the work on the tile before.
  std::int64_t overlapped_copies = 0;
  /// Of one launch.
  std::int64_t most_cores = 0;
};

struct Controls {
  /// As aclrtGetSocName gives it. The default is TG_STAND_IN_SOC, or else Ascend910B3.
  std::string soc;
  std::uint64_t memory_bytes = std::uint64_t{4} << 30;
  /// A test that breaks a rule on purpose keeps it out of stderr.
  bool reports_faults = true;
  Counters counters;
};

__attribute__((visibility("default"))) Controls& controls();

}  // namespace model
