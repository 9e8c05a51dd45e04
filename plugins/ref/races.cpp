#include "races.hpp"

#include <stdexcept>
#include <string>

namespace tg::ref {
namespace {

constexpr std::uint32_t several_visitors = UINT32_MAX;

[[noreturn]] void report_race(std::uint64_t element, bool other_group, const char* what) {
  throw std::logic_error("data race on element " + std::to_string(element) + ", which another " +
                         (other_group ? "group " : "invocation ") + what);
}

}  // namespace

History::Element& History::at(std::uint64_t element) {
  const std::uint64_t page = element / page_elements;
  if (page >= pages_.size()) pages_.resize(page + 1);
  if (!pages_[page]) pages_[page] = std::make_unique<std::array<Element, page_elements>>();
  return (*pages_[page])[element % page_elements];
}

bool History::is_from_other_group(const Visit& visit, const Visitor& visitor) const {
  return !is_shared_ && visit.phase != 0 && visit.phase < visitor.first_phase_of_group;
}

bool History::is_concurrent(const Visit& visit, const Visitor& visitor) const {
  return is_from_other_group(visit, visitor) ||
         (visit.phase == visitor.phase && visit.id != visitor.id);
}

void History::note(Visit& visit, const Visitor& visitor) const {
  // No barrier orders another group, so its visit is never forgotten.
  if (is_from_other_group(visit, visitor)) return;
  visit = {visitor.phase, is_concurrent(visit, visitor) ? several_visitors : visitor.id};
}

void History::read(const Visitor& visitor, std::uint64_t element) {
  auto& [read, written] = at(element);
  if (is_concurrent(written, visitor))
    report_race(element, is_from_other_group(written, visitor), "writes");
  if (!is_shared_ && written.phase != 0 && written.id != visitor.id)
    report_race(element, false, "writes; a barrier shows only SHARED writes");
  note(read, visitor);
}

void History::write(const Visitor& visitor, std::uint64_t element, bool changes) {
  auto& [read, written] = at(element);
  if (is_concurrent(read, visitor))
    report_race(element, is_from_other_group(read, visitor), "reads");
  if (changes && is_concurrent(written, visitor))
    report_race(element, is_from_other_group(written, visitor), "writes");
  note(written, visitor);
}

}  // namespace tg::ref
