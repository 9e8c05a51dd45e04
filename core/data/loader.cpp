#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>

#include "nn/saved_numbers.hpp"
#include "runtime/fork.hpp"
#include "tg/autograd.hpp"
#include "tg/data.hpp"
#include "tg/random.hpp"

namespace tg::data {
namespace {

constexpr int max_workers = 256;
/// Each batch has its own stretch of its epoch's random stream, after that of the shuffle.
constexpr int stream_bits = 32;

/// Runs tasks in the order that they come. Those that have not begun when it ends are dropped.
class Workers {
 public:
  // With no std::jthread, which Apple's library lacks. It delegates so that a throw destroys it.
  explicit Workers(int count) : Workers() {
    if (count > 0) runtime::watch_for_fork();
    for (int i = 0; i < count; ++i) threads_.emplace_back([this] { work(); });
  }
  ~Workers() {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    has_task_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  std::future<Example> run(std::function<Example()> function) {
    if (threads_.empty()) return std::async(std::launch::deferred, std::move(function));
    const std::scoped_lock lock(mutex_);
    has_task_.notify_one();
    return tasks_.emplace_back(std::move(function)).get_future();
  }

 private:
  Workers() = default;

  void work() {
    std::unique_lock lock(mutex_);
    for (;;) {
      has_task_.wait(lock, [&] { return is_stopping_ || !tasks_.empty(); });
      if (is_stopping_) return;
      std::packaged_task<Example()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_task_;
  bool is_stopping_ = false;
  std::deque<std::packaged_task<Example()>> tasks_;
  std::vector<std::thread> threads_;
};

}  // namespace

struct DataLoader::Position {
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  /// Batches of that epoch that were handed out.
  std::int64_t batch = 0;
  /// Otherwise a loop that was left early is not taken up again.
  bool resumes = false;
};

class DataLoader::Iterator::Epoch {
 public:
  explicit Epoch(const DataLoader& loader)
      : dataset_(loader.dataset_),
        options_(loader.options_),
        position_(loader.position_),
        number_(position_->epoch),
        count_(loader.size()),
        taken_(position_->batch),
        order_(dataset_->size()),
        workers_(options_.workers()) {
    const Generator epochs(position_->seed);
    epochs.set_offset(number_);
    seed_ = epochs.next_key();
    std::iota(order_.begin(), order_.end(), 0);
    const Generator shuffler(seed_);
    for (std::size_t left = order_.size(); options_.shuffle() && left > 1; --left) {
      std::swap(order_[left - 1], order_[shuffler.next_key() % left]);
    }
  }

  std::optional<Example> next() {
    runtime::refuse_if_forked();
    const std::int64_t ahead = std::int64_t{options_.workers()} * options_.prefetch_factor();
    while (std::ssize(coming_) <= ahead && taken_ + std::ssize(coming_) < count_) {
      coming_.push_back(
          workers_.run([this, batch = taken_ + std::ssize(coming_)] { return make(batch); }));
    }
    if (coming_.empty()) return std::nullopt;
    std::future<Example> batch = std::move(coming_.front());
    coming_.pop_front();
    const bool is_last = ++taken_ == count_;
    position_->epoch = is_last ? number_ + 1 : number_;
    position_->batch = is_last ? 0 : taken_;
    return batch.get();
  }

 private:
  Example make(std::int64_t batch) const {
    const Generator stream(seed_);
    stream.set_offset(static_cast<std::uint64_t>(batch + 1) << stream_bits);
    const GeneratorGuard own_numbers(stream);
    const NoGradGuard no_grad;
    const AutocastGuard no_autocast(kBFloat16, false);
    const std::span rest = std::span(order_).subspan(batch * options_.batch_size());
    Example example = dataset_->get_batch(
        rest.first(std::min<std::int64_t>(options_.batch_size(), std::ssize(rest))));
    realize({example.data, example.target.defined() ? example.target : example.data});
    if (options_.workers() > 0) synchronize();  // Only this thread is told of its work's faults.
    return example;
  }

  DatasetHandle dataset_;
  DataLoaderOptions options_;
  std::shared_ptr<Position> position_;
  std::int64_t number_, count_, taken_;
  std::uint64_t seed_ = 0;
  std::vector<std::int64_t> order_;
  std::deque<std::future<Example>> coming_;
  /// Last, so that they end before what they use.
  Workers workers_;
};

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  if (!epoch_) fail("DataLoader: the epoch has no more batches");
  std::optional<Example> batch = epoch_->next();
  batch_ = batch.value_or(Example());
  if (!batch) epoch_.reset();
  return *this;
}

DataLoader::DataLoader(DatasetHandle dataset, const DataLoaderOptions& options)
    : dataset_(std::move(dataset)), options_(options), position_(std::make_shared<Position>()) {
  if (options.batch_size() < 1 || options.prefetch_factor() < 1) {
    fail("DataLoader: batch_size is {} and prefetch_factor {}, but both must be positive",
         options.batch_size(), options.prefetch_factor());
  }
  if (options.workers() < 0 || options.workers() > max_workers) {
    fail("DataLoader: there are {} workers, but must be from 0 to {}", options.workers(),
         max_workers);
  }
  const std::optional<std::uint64_t> seed = options.seed();
  position_->seed = seed ? *seed : default_generator().next_key();
}

std::int64_t DataLoader::size() const {
  const std::int64_t examples = dataset_->size();
  if (examples < 0) fail("DataLoader: the data set's size is {}", examples);
  const bool has_rest = examples % options_.batch_size() != 0 && !options_.drop_last();
  return examples / options_.batch_size() + (has_rest ? 1 : 0);
}

DataLoader::Iterator DataLoader::begin() {
  if (!std::exchange(position_->resumes, false) && position_->batch > 0) {
    *position_ = {position_->seed, position_->epoch + 1};
  }
  Iterator first;
  // A forked child has none of the workers, and would wait for them for ever.
  const auto drop = [](const Iterator::Epoch* epoch) {
    if (!runtime::forked()) delete epoch;
  };
  first.epoch_ = {new Iterator::Epoch(*this), drop};
  ++first;
  return first;
}

nn::StateDict DataLoader::state_dict() const {
  return {{"seed", nn::saved_number(position_->seed)},
          {"epoch", nn::saved_number(position_->epoch)},
          {"batch", nn::saved_number(position_->batch)}};
}

void DataLoader::load_state_dict(const nn::StateDict& state) {
  const Position loaded{nn::loaded_number<std::uint64_t>(state, "seed"),
                        nn::loaded_number<std::int64_t>(state, "epoch"),
                        nn::loaded_number<std::int64_t>(state, "batch"), true};
  if (loaded.batch < 0 || loaded.batch >= std::max<std::int64_t>(size(), 1)) {
    fail("load_state_dict: the loader has {} batches, so it cannot go on at batch {}", size(),
         loaded.batch);
  }
  *position_ = loaded;
}

}  // namespace tg::data
