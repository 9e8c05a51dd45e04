#include <utility>

#include "tensor/checks.hpp"
#include "tg/creation.hpp"
#include "tg/data.hpp"
#include "tg/ops.hpp"

namespace tg::data {
namespace {

class Mapped final : public Dataset {
 public:
  Mapped(DatasetHandle source, Transform transform, bool takes_batches)
      : source_(std::move(source)),
        transform_(std::move(transform)),
        takes_batches_(takes_batches) {
    if (!transform_) fail("map: the transform is empty");
  }

  std::int64_t size() const override { return source_->size(); }

  Example get(std::int64_t index) const override {
    const auto [data, target] = source_->get(index);
    return {takes_batches_ ? transform_(data.unsqueeze(0)).squeeze(0) : transform_(data), target};
  }

  Example get_batch(std::span<const std::int64_t> indices) const override {
    const auto [data, target] =
        takes_batches_ ? source_->get_batch(indices) : Dataset::get_batch(indices);
    return {takes_batches_ ? transform_(data) : data, target};
  }

 private:
  DatasetHandle source_;
  Transform transform_;
  bool takes_batches_;
};

class Subset final : public Dataset {
 public:
  Subset(DatasetHandle source, const IntArrayRef& indices)
      : source_(std::move(source)), indices_(indices) {
    for (const std::int64_t index : indices) check_index(index, source_->size());
  }

  std::int64_t size() const override { return std::ssize(indices_); }
  Example get(std::int64_t index) const override { return source_->get(original(index)); }

  Example get_batch(std::span<const std::int64_t> indices) const override {
    std::vector<std::int64_t> originals;
    for (const std::int64_t index : indices) originals.push_back(original(index));
    return source_->get_batch(originals);
  }

 private:
  static void check_index(std::int64_t index, std::int64_t size) {
    if (index < 0 || index >= size) fail("subset: there is no example {} among {}", index, size);
  }
  std::int64_t original(std::int64_t index) const {
    check_index(index, size());
    return indices_[index];
  }

  DatasetHandle source_;
  std::vector<std::int64_t> indices_;
};

}  // namespace

Example Dataset::get_batch(std::span<const std::int64_t> indices) const {
  std::vector<Tensor> data, targets;
  for (const std::int64_t index : indices) {
    const Example example = get(index);
    data.push_back(example.data);
    if (example.data.sym_sizes() != data[0].sym_sizes()) {
      fail(
          "get_batch: examples {} and {} have the shapes {} and {}; resize them, or override "
          "get_batch",
          indices[0], index, shape_text(data[0]), shape_text(example.data));
    }
    if (example.target.defined()) targets.push_back(example.target);
  }
  if (!targets.empty() && targets.size() != data.size())
    fail("get_batch: only some examples have a target");
  return {stack(data), targets.empty() ? Tensor() : stack(targets)};
}

TensorDataset::TensorDataset(Tensor data, Tensor targets)
    : all_{std::move(data), std::move(targets)} {
  const Tensor& other = all_.target.defined() ? all_.target : all_.data;
  if (all_.data.dim() == 0 || other.dim() == 0 || all_.data.size(0) != other.size(0)) {
    fail("TensorDataset: the shapes {} and {} must begin with the number of examples",
         shape_text(all_.data), shape_text(other));
  }
  realize({all_.data, other});  // Or each batch would compute them again.
}

Example TensorDataset::get(std::int64_t index) const {
  return {all_.data[index], all_.target.defined() ? all_.target[index] : Tensor()};
}

Example TensorDataset::get_batch(std::span<const std::int64_t> indices) const {
  const auto pick = [&](const Tensor& all) {
    return all.defined() ? all.index_select(0, tensor(indices, all.device())) : all;
  };
  return {pick(all_.data), pick(all_.target)};
}

DatasetHandle map(DatasetHandle dataset, Transform transform) {
  return Mapped(std::move(dataset), std::move(transform), false);
}

DatasetHandle map_batches(DatasetHandle dataset, Transform transform) {
  return Mapped(std::move(dataset), std::move(transform), true);
}

DatasetHandle subset(DatasetHandle dataset, const IntArrayRef& indices) {
  return Subset(std::move(dataset), indices);
}

}  // namespace tg::data
