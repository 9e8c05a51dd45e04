// How a schedule may depart from the cost model's. Most knobs tell the model of another machine.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tg/plugin.h"

namespace tg::lower {

/// TileRank takes the model's next best register tiles. Each other is a power of two, by which a
/// field of the Target is multiplied.
enum Knob : std::uint8_t {
  TileRank,
  FirstCache,
  SecondCache,
  Cores,
  Lanes,
  Registers,
  Threads,
  SharedBytes
};

struct KnobRange {
  /// Files of schedules hold it.
  std::string_view name;
  int low, high;
};

inline constexpr std::array knobs{KnobRange{"tile", 0, 9},     KnobRange{"l1", -1, 1},
                                  KnobRange{"l2", -2, 1},      KnobRange{"cores", -2, 2},
                                  KnobRange{"lanes", -1, 0},   KnobRange{"registers", -1, 0},
                                  KnobRange{"threads", -4, 0}, KnobRange{"shared", -2, 0}};

/// All zeros is the model's own choice.
using Tuning = std::array<int, knobs.size()>;

/// What is legal for it is legal for `target`.
tg_target tuned_target(tg_target target, const Tuning& tuning);

}  // namespace tg::lower
