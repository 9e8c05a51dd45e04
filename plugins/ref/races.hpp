// Finds two invocations that touch one element, one of them writing, with no barrier between.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace tg::ref {

/// Who touches memory, and when.
struct Visitor {
  /// An invocation, or a subgroup that moves a fragment.
  std::uint32_t id = 0;
  /// It rises with each barrier and each group of a dispatch, from 1.
  std::uint64_t phase = 0;
  std::uint64_t first_phase_of_group = 0;
};

/// The past accesses to one memory. Its functions throw std::logic_error on a race.
class History {
 public:
  explicit History(bool is_shared) : is_shared_(is_shared) {}

  void read(const Visitor& visitor, std::uint64_t element);
  /// Several may store the same value, so a write says whether it `changes` the element.
  void write(const Visitor& visitor, std::uint64_t element, bool changes);

 private:
  struct Visit {
    std::uint64_t phase = 0;
    std::uint32_t id = 0;
  };
  struct Element {
    Visit read;
    Visit written;
  };
  static constexpr std::uint64_t page_elements = 256;

  Element& at(std::uint64_t element);
  bool is_from_other_group(const Visit& visit, const Visitor& visitor) const;
  bool is_concurrent(const Visit& visit, const Visitor& visitor) const;
  void note(Visit& visit, const Visitor& visitor) const;

  bool is_shared_;
  /// Made on first use, since a kernel may touch little of a large buffer.
  std::vector<std::unique_ptr<std::array<Element, page_elements>>> pages_;
};

}  // namespace tg::ref
