#pragma once

#include <cstddef>
#include <vector>

#include "tg/random.hpp"

namespace tg {

/// Within its scope, this thread's draws take the keys in the list, and then add new ones to it.
class RepeatedDraws {
 public:
  explicit RepeatedDraws(std::vector<SymInt>& keys);
  RepeatedDraws(const RepeatedDraws&) = delete;
  RepeatedDraws& operator=(const RepeatedDraws&) = delete;
  ~RepeatedDraws();

  SymInt next_key(const Generator& generator);

 private:
  std::vector<SymInt>& keys_;
  std::size_t used_ = 0;
  RepeatedDraws* outer_;
};

}  // namespace tg
