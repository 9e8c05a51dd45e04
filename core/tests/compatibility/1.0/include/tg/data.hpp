#pragma once

// Data sets, and the loader that cuts them into batches.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "tg/detail/option.hpp"
#include "tg/module.hpp"

namespace tg::data {

/// One example, or a batch of them. The target may be undefined.
struct Example {
  Tensor data, target;
};

/// A loader's threads call these at the same time.
class TG_API Dataset {
 public:
  virtual ~Dataset() = default;
  virtual std::int64_t size() const = 0;
  virtual Example get(std::int64_t index) const = 0;
  /// Stacks the examples, unless it is overridden.
  virtual Example get_batch(std::span<const std::int64_t> indices) const;
};

/// A shared copy of any data set.
class DatasetHandle {
 public:
  template <std::derived_from<Dataset> T>
  DatasetHandle(T dataset) : dataset_(std::make_shared<T>(std::move(dataset))) {}
  template <std::derived_from<Dataset> T>
  DatasetHandle(std::shared_ptr<T> dataset) : dataset_(std::move(dataset)) {
    if (!dataset_) throw Error("the data set is null");
  }
  const Dataset* operator->() const { return dataset_.get(); }

 private:
  std::shared_ptr<const Dataset> dataset_;
};

/// The slices of one or two tensors along their first dimension.
class TG_API TensorDataset : public Dataset {
 public:
  explicit TensorDataset(Tensor data, Tensor targets = {});
  std::int64_t size() const override { return all_.data.size(0); }
  Example get(std::int64_t index) const override;
  Example get_batch(std::span<const std::int64_t> indices) const override;

 private:
  Example all_;
};

using Transform = std::function<Tensor(const Tensor&)>;
/// The data set with `transform` applied to the data of each example.
TG_API DatasetHandle map(DatasetHandle dataset, Transform transform);
/// The same for each whole batch, which is faster where the transform treats all examples alike.
TG_API DatasetHandle map_batches(DatasetHandle dataset, Transform transform);
TG_API DatasetHandle subset(DatasetHandle dataset, const IntArrayRef& indices);

struct DataLoaderOptions {
  DataLoaderOptions(std::int64_t batch_size = 1) : batch_size_(batch_size) {}
  TG_OPTION(std::int64_t, batch_size);
  TG_OPTION(bool, shuffle, false);
  TG_OPTION(bool, drop_last, false);
  /// Threads that make batches ahead of their use, at most 256. With none, the caller makes them.
  TG_OPTION(int, workers, 0);
  TG_OPTION(int, prefetch_factor, 2);
  /// Of the order, and of the random numbers that the data set draws. By default, a draw from the
  /// default generator.
  TG_OPTION(std::optional<std::uint64_t>, seed, std::nullopt);
};

/// Each loop over it is one epoch. The batches do not depend on the number of workers, and what
/// making one throws comes out of the loop in its turn.
class TG_API DataLoader {
 public:
  class TG_API Iterator {
   public:
    using value_type = Example;
    using difference_type = std::ptrdiff_t;

    const Example& operator*() const { return batch_; }
    const Example* operator->() const { return &batch_; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return epoch_ == nullptr; }

   private:
    friend DataLoader;
    class Epoch;
    std::shared_ptr<Epoch> epoch_;
    Example batch_;
  };

  explicit DataLoader(DatasetHandle dataset, const DataLoaderOptions& options = {});

  /// Batches in an epoch.
  std::int64_t size() const;
  Iterator begin();
  static std::default_sentinel_t end() { return {}; }

  /// After loading this, the next loop goes on after the last batch that was handed out.
  nn::StateDict state_dict() const;
  void load_state_dict(const nn::StateDict& state);

 private:
  struct Position;
  DatasetHandle dataset_;
  DataLoaderOptions options_;
  std::shared_ptr<Position> position_;
};

}  // namespace tg::data
