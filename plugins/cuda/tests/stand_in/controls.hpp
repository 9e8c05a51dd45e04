// What a test can ask of the stand-in, beyond the Driver API.
#pragma once

#include <cstddef>

namespace stand_in {

struct Controls {
  /// Allocations that would take a device beyond this fail.
  std::size_t memory_bytes = std::size_t{2} << 30;
  /// Such as 87 for PTX 8.7.
  int newest_ptx = 90;
  int most_threads = 1024;
  bool compiles_fail = false;
  /// The next kernel to run spoils its context.
  bool kernels_fail = false;
  bool graph_updates_fail = false;

  // These count what has happened.
  int graph_launches = 0;
  int peer_copies = 0;
  int largest_block = 0;
};

__attribute__((visibility("default"))) Controls& controls();

}  // namespace stand_in
