// Instructions that move data between registers and memory.
#include <algorithm>
#include <cstring>
#include <utility>

#include "ptx.hpp"

namespace ptx {
namespace {

Space take_space(Statement& s) {
  if (s.take("global")) return Space::Global;
  if (s.take("shared")) return Space::Shared;
  if (s.take("local")) return Space::Local;
  return s.take("param") ? Space::Parameter : Space::Generic;
}

/// Either side may be a vector, whose parts make up the other.
Action move(const Statement& s) {
  const std::vector<int> to = s.operands.at(0).rows, from = s.operands.at(1).rows;
  const int bits = s.types.at(0).bits;
  const Type piece{'b', bits / static_cast<int>(from.size())};
  const std::size_t step = bits / to.size();
  return [=](Warp& warp, Mask mask) {
    for_lanes(mask, [&](int lane) {
      Word whole = 0;
      for (std::size_t i = 0; i < from.size(); ++i)
        whole |= piece.truncate(warp.rows[from[i]][lane]) << (i * piece.bits);
      for (std::size_t i = 0; i < to.size(); ++i) warp.rows[to[i]][lane] = whole >> (i * step);
    });
  };
}

Action convert_address(Statement& s) {
  const Space space = take_space(s);
  Word shift = space == Space::Shared ? shared_window : space == Space::Local ? local_window : 0;
  if (s.take("to")) shift = -shift;
  return [shift, to = s.row(0), from = s.row(1)](Warp& warp, Mask mask) {
    for_lanes(mask, [&](int lane) { warp.rows[to][lane] = warp.rows[from][lane] + shift; });
  };
}

Action access(Statement& s) {
  const bool loads = s.opcode == "ld";
  const Space space = take_space(s);
  if (loads && space == Space::Global) s.take("nc");
  const Operand address = s.operands.at(loads ? 1 : 0);
  const std::vector<int> values = s.operands.at(loads ? 0 : 1).rows;
  if (values.size() > 1) s.require("v" + std::to_string(values.size()));
  const Type type = s.types.at(0);
  const std::size_t bytes = type.bits / 8;
  return [=](Warp& warp, Mask mask) {
    Region latest;
    for_lanes(mask, [&](int lane) {
      std::byte* at = locate(warp, lane, space, warp.rows[address.rows[0]][lane] + address.offset,
                             bytes * values.size(), latest);
      for (const int row : values) {
        Word& word = warp.rows[row][lane];
        if (loads) {
          std::memcpy(&word, at, bytes);
          word = type.extend(word);
        } else {
          std::memcpy(at, &word, bytes);
        }
        at += bytes;
      }
    });
  };
}

/// The destination holds garbage until the thread waits.
Action copy_asynchronously(Statement& s) {
  s.require("async");
  if (s.take("wait_all")) {
    return [](Warp& warp, Mask mask) {
      for_lanes(mask, [&](int lane) {
        for (const auto& [to, bytes] : std::exchange(warp.copies[lane], {}))
          std::ranges::copy(bytes, to);
      });
    };
  }
  const bool skips_l1 = s.take("cg");
  if (!skips_l1) s.require("ca");
  for (const char* space : {"shared", "global"}) s.require(space);
  return [skips_l1, operands = s.operands](Warp& warp, Mask mask) {
    Region latest;
    for_lanes(mask, [&](int lane) {
      const auto word = [&](std::size_t operand) {
        return warp.rows[operands.at(operand).rows[0]][lane] + operands[operand].offset;
      };
      const Word size = word(2), read = operands.size() > 3 ? word(3) & 0xFFFFFFFF : size;
      if ((size != 16 && (skips_l1 || (size != 4 && size != 8))) || read > size)
        throw Error("cp.async has a wrong size");
      std::vector<std::byte> bytes(size);
      if (read > 0)
        std::copy_n(locate(warp, lane, Space::Global, word(1), size, latest), read, bytes.begin());
      std::byte* to = locate(warp, lane, Space::Shared, word(0), size, latest);
      std::fill_n(to, size, std::byte{0xFF});
      warp.copies[lane].emplace_back(to, std::move(bytes));
    });
  };
}

}  // namespace

std::byte* locate(Warp& warp, int lane, Space space, Word address, std::size_t bytes,
                  Region& latest) {
  if ((address & (bytes - 1)) != 0) throw Error("a misaligned access");
  if (space == Space::Generic) {
    const Word window = address / shared_window * shared_window;
    space = window == shared_window  ? Space::Shared
            : window == local_window ? Space::Local
                                     : Space::Global;
  }
  std::span<std::byte> memory = space == Space::Shared ? warp.shared : warp.parameters;
  if (space == Space::Global) {
    if (address - latest.base >= latest.bytes.size()) latest = (*warp.global)(address);
    memory = latest.bytes;
    address -= latest.base;
  } else {
    // These spaces have addresses of 32 bits.
    address &= 0xFFFFFFFF;
  }
  if (space == Space::Local) {
    const std::size_t each = warp.local.size() / lanes;
    memory = std::span(warp.local).subspan(lane * each, each);
  }
  if (address >= memory.size() || bytes > memory.size() - address)
    throw Error("an access outside its memory");
  return &memory[address];
}

Action decode_movement(Statement& statement) {
  if (statement.opcode == "mov") return move(statement);
  if (statement.opcode == "cp") return copy_asynchronously(statement);
  if (statement.opcode == "cvta") return convert_address(statement);
  if (statement.opcode == "ld" || statement.opcode == "st") return access(statement);
  return {};
}

}  // namespace ptx
