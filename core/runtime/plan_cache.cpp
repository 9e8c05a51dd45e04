#include "runtime/plan_cache.hpp"

#include <algorithm>

namespace tg::runtime {
namespace {

constexpr std::size_t capacity = 32 << 20;
/// About a page of code. It makes the capacity some 8,000 kernels.
constexpr std::size_t kernel_weight = 4096;

}  // namespace

std::size_t PlanCache::Entry::weight() const {
  return key.size() * sizeof(Key::value_type) +
         std::max<std::size_t>(executable->kernel_count(), 1) * kernel_weight;
}

bool PlanCache::Lookup::operator==(const Lookup& other) const {
  return fuse == other.fuse && std::ranges::equal(key, other.key);
}

Executable* PlanCache::find(const Key& key, bool fuse) {
  const Lookup lookup{key, fuse};
  // A loop of one graph needs no hashing.
  if (entries_.empty() || lookup != Lookup{entries_.front().key, entries_.front().fuse}) {
    const auto found = index_.find(lookup);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
  }
  return entries_.front().executable.get();
}

void PlanCache::insert(Key key, bool fuse, std::unique_ptr<Executable> executable) {
  if (find(key, fuse) != nullptr) return;
  entries_.push_front({std::move(key), fuse, std::move(executable)});
  index_.emplace(Lookup{entries_.front().key, fuse}, entries_.begin());
  weight_ += entries_.front().weight();
  // A loop of a few graphs must replay however large they are.
  constexpr std::size_t always_kept = 8;
  while (weight_ > capacity && entries_.size() > always_kept) {
    weight_ -= entries_.back().weight();
    index_.erase({entries_.back().key, entries_.back().fuse});
    entries_.pop_back();
  }
}

void PlanCache::clear() {
  index_.clear();
  entries_.clear();
  weight_ = 0;
}

}  // namespace tg::runtime
