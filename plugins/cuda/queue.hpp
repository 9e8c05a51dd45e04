// A device's stream. The caller has entered the context.
#pragma once

#include "driver.hpp"
#include "tg/sdk/stream.hpp"

namespace tg::cuda {

class Queue : public sdk::Stream {
 public:
  Queue();

  Handle get() const { return stream_.get(); }

 private:
  void* staging() const override { return staging_.get(); }
  void enqueue_dispatch(const tg_command& dispatch) override;
  void enqueue_copy(std::uint32_t kind, std::uint64_t to, std::uint64_t from,
                    std::uint64_t bytes) override;
  void enqueue_on_host(HostCopy& copy) override;
  Event record(bool timed) override;
  bool has_happened(const Event& event) const override;
  void wait_for(const Event& event) const override;
  float milliseconds_between(const Event& start, const Event& end) const override;
  void drain() noexcept override;

  const Driver& driver_;
  Owned stream_;
  std::shared_ptr<void> staging_;
};

}  // namespace tg::cuda
