#include <algorithm>
#include <numeric>
#include <set>

#include "schedule/schedule.hpp"

namespace tg::schedule {

void hoist_shrinking_kernels(Program& program) {
  const int count = static_cast<int>(program.kernels.size());
  // Each kernel runs after the one at this position, and after earlier kernels with the same.
  std::vector<int> places(count);
  std::vector<int> writers(program.arrays.size(), -1);
  for (int kernel = 0; kernel < count; ++kernel) {
    const std::vector<Stage>& stages = program.kernels[kernel].stages;
    std::set<int> reads;
    for (const Stage& stage : stages) {
      for (const int array : arrays_read(stage)) {
        if (writers[array] >= 0) reads.insert(array);
      }
    }
    int ready = 0;
    std::int64_t read = 0;
    for (const int array : reads) {
      ready = std::max(ready, places[writers[array]]);
      read += program.arrays[array].bytes();
    }
    std::int64_t written = 0;
    for (const Stage& stage : stages) {
      for (const Store& store : stage.stores) {
        writers[store.array] = kernel;
        written += program.arrays[store.array].bytes();
      }
    }
    places[kernel] = !stages.front().sealed && 4 * written <= read ? ready : kernel;
  }

  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int kernel) { return places[kernel]; });
  std::vector<Kernel> ordered;
  for (const int kernel : order) ordered.push_back(std::move(program.kernels[kernel]));
  program.kernels = std::move(ordered);
}

}  // namespace tg::schedule
