#include "lower/tuning.hpp"

#include <algorithm>

namespace tg::lower {

tg_target tuned_target(tg_target target, const Tuning& tuning) {
  const auto turn = [&]<typename Number>(Knob knob, Number& field, std::uint32_t least) {
    const int power = tuning[knob];
    if (field >= least)
      field = std::max<Number>(power < 0 ? field >> -power : field << power, least);
  };
  turn(FirstCache, target.cache_bytes[0], 1024);
  turn(SecondCache, target.cache_bytes[1], 1024);
  turn(Cores, target.cores, 1);
  turn(Lanes, target.vector_bytes, 16);
  turn(Registers, target.vector_registers, 8);
  turn(Threads, target.max_group_invocations, std::max(target.subgroup_size, 2U));
  turn(SharedBytes, target.shared_bytes, 1024);
  return target;
}

}  // namespace tg::lower
