#include <numeric>

#include "tg/autograd.hpp"
#include "tg/creation.hpp"
#include "tg/mpi.hpp"
#include "tg/ops.hpp"
#include "tg/random.hpp"

namespace tg::mpi {
namespace {

/// The parameters have one dtype and one device.
void average_bucket(const World& world, const std::vector<Tensor>& parameters) {
  std::vector<Tensor> parts;
  parts.reserve(parameters.size());
  for (const Tensor& parameter : parameters) parts.push_back(parameter.grad().flatten());
  const Tensor joined = cat(parts);
  world.all_reduce(joined.is_complex() ? view_as_real(joined) : joined, ReduceOp::Mean);
  std::int64_t start = 0;
  for (const Tensor& parameter : parameters) {
    parameter.grad().copy_(joined.narrow(0, start, parameter.numel()).view(parameter.sizes()));
    start += parameter.numel();
  }
}

}  // namespace

std::vector<std::int64_t> shard(const World& world, std::int64_t count,
                                const ShardOptions& options) {
  if (count < 0) throw Error("shard: the count is below 0");
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (options.shuffle) {
    const Generator generator(options.seed);
    generator.set_offset(options.epoch);
    order = randperm(count, generator).to_vector<std::int64_t>();
  }
  std::vector<std::int64_t> own((count + (options.drop_last ? 0 : world.size() - 1)) /
                                world.size());
  for (std::size_t i = 0; i < own.size(); ++i)
    own[i] = order[(i * world.size() + world.rank()) % order.size()];
  return own;
}

DataParallel::DataParallel(World world, std::shared_ptr<nn::Module> module,
                           std::int64_t bucket_bytes)
    : world_(std::move(world)), module_(std::move(module)), bucket_bytes_(bucket_bytes) {
  if (!module_) throw Error("DataParallel: the module is null");
  broadcast_state();
}

void DataParallel::broadcast_state() const {
  for (const auto& [name, tensor] : module_->state_dict()) world_.broadcast(tensor);
}

void DataParallel::average_gradients() const {
  const NoGradGuard no_grad;
  const std::vector<Tensor> all = module_->parameters();
  std::vector<std::int64_t> has_gradient;
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : all) {
    has_gradient.push_back(parameter.grad().defined() ? 1 : 0);
    if (parameter.grad().defined()) gradients.push_back(parameter.grad());
  }
  // All at once, or each bucket would run the backward pass again.
  realize(gradients);
  const Tensor anywhere = tensor(has_gradient);
  world_.all_reduce(anywhere, ReduceOp::Max);
  has_gradient = anywhere.to_vector<std::int64_t>();

  std::vector<Tensor> bucket;
  std::int64_t filled = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Tensor& parameter = all[i];
    if (has_gradient[i] == 0) continue;
    if (!parameter.grad().defined()) parameter.mutable_grad() = zeros_like(parameter);
    const std::int64_t bytes = parameter.numel() * parameter.element_size();
    if (!bucket.empty() &&
        (filled + bytes > bucket_bytes_ || parameter.dtype() != bucket[0].dtype() ||
         parameter.device() != bucket[0].device())) {
      average_bucket(world_, bucket);
      bucket.clear();
      filled = 0;
    }
    bucket.push_back(parameter);
    filled += bytes;
  }
  if (!bucket.empty()) average_bucket(world_, bucket);
}

}  // namespace tg::mpi
