#include "runtime/status.hpp"

#include <array>
#include <map>

#include "graph/check.hpp"
#include "runtime/open_device.hpp"
#include "runtime/per_thread.hpp"

namespace tg::runtime {
namespace {

using Word = std::array<std::byte, sizeof(std::uint32_t)>;

struct Status {
  std::shared_ptr<Buffer> word;
  bool lent = false;
};

Status& status_of(const OpenDevice& device) {
  return of_this_thread<std::map<const OpenDevice*, Status>>()[&device];
}

}  // namespace

std::shared_ptr<Buffer> lend_status_word(OpenDevice& device) {
  Status& status = status_of(device);
  if (status.word == nullptr) {
    auto word = device.pool.acquire(sizeof(Word));
    device.io.write_staged(*word, Word{});
    status.word = std::move(word);
  }
  status.lent = true;
  return status.word;
}

void check_status_word(OpenDevice& device, std::unique_lock<std::mutex>& lock) {
  Status& status = status_of(device);
  if (!status.lent) return;
  Word word{};
  device.io.read(*status.word, word, lock);
  status.lent = false;
  if (word == Word{}) return;
  status.word = nullptr;
  fail(
      "an index was out of range in a gather, scatter or other indexing operation that ran on {} "
      "since the last read; the results of that operation are undefined",
      device.driver.name());
}

}  // namespace tg::runtime
