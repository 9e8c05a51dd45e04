#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <span>
#include <unordered_map>

#include "runtime/executable.hpp"
#include "runtime/snapshot.hpp"

namespace tg::runtime {

/// Executables by the structure of their graphs. When it is full, the one that was used longest ago
/// goes. Its calls need the device's lock.
class PlanCache {
 public:
  /// Null on a miss. The result holds until the next `insert`.
  Executable* find(const Key& key, bool fuse);
  void insert(Key key, bool fuse, std::unique_ptr<Executable> executable);
  void clear();

 private:
  struct Entry {
    Key key;
    bool fuse;
    std::unique_ptr<Executable> executable;
    std::size_t weight() const;
  };
  struct Lookup {
    std::span<const std::uint64_t> key;
    bool fuse;
    bool operator==(const Lookup& other) const;
  };
  struct Hash {
    std::size_t operator()(const Lookup& lookup) const { return hash_words(lookup.key); }
  };

  /// The latest first.
  std::list<Entry> entries_;
  std::unordered_map<Lookup, std::list<Entry>::iterator, Hash> index_;
  std::size_t weight_ = 0;
};

}  // namespace tg::runtime
