// What a test can ask of a stand-in driver, beyond the vendor's API.
#pragma once

#include <climits>
#include <cstddef>

namespace stand_in {

struct Controls {
  /// Allocations that would take a device beyond this fail.
  std::size_t memory_bytes = std::size_t{2} << 30;
  /// The version of the newest code that loads, such as 87 for PTX 8.7.
  int newest_code = INT_MAX;
  unsigned driver_version = 1;
  int most_threads = 1024;
  bool compiles_fail = false;
  /// The next kernel to run loses its device.
  bool kernels_fail = false;
  bool graph_updates_fail = false;

  // These count what has happened.
  int batches = 0;
  int compiles = 0;
  int graphs = 0;
  int graph_launches = 0;
  int peer_copies = 0;
  int largest_block = 0;
};

__attribute__((visibility("default"))) Controls& controls();
/// The handles and allocations that have not been released.
__attribute__((visibility("default"))) int live_objects();

}  // namespace stand_in
