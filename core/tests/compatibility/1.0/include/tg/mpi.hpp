#pragma once

// Training on several processes, over MPI. Link tg::mpi.

#include <cstdint>
#include <memory>
#include <vector>

#include "tg/module.hpp"

#if !defined(_WIN32)
#define TG_MPI_API TG_API
#elif defined(TG_BUILDING_MPI)
#define TG_MPI_API __declspec(dllexport)
#else
#define TG_MPI_API __declspec(dllimport)
#endif

namespace tg::mpi {

enum class ReduceOp : std::uint8_t { Sum, Mean, Min, Max };

/// A handle to all the processes of the job; without mpirun, that is this one alone. Every rank
/// makes the same calls in the same order, from one thread at a time. Ranks that do not, all get an
/// Error.
class TG_MPI_API World {
 public:
  /// Starts MPI, unless the application has. It then also ends MPI, with the last copy of the
  /// handle.
  World();

  int rank() const;
  int size() const;

  void barrier() const;
  // These write into the tensor, which may be a view on any device, and record no gradient.
  void broadcast(const Tensor& tensor, int root = 0) const;
  /// Half types are added in float32. It takes no complex numbers, and Mean takes no integers.
  void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::Sum) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

struct ShardOptions {
  std::uint64_t epoch = 0;
  bool shuffle = true;
  /// The same on every rank.
  std::uint64_t seed = 0;
  /// Leaves out the examples that do not divide among the ranks, instead of repeating some.
  bool drop_last = false;
};

/// This rank's indices below `count` for an epoch, as for `data::subset`. All ranks get equally
/// many.
TG_MPI_API std::vector<std::int64_t> shard(const World& world, std::int64_t count,
                                           const ShardOptions& options = {});

/// Keeps each rank's copy of a module in step.
class TG_MPI_API DataParallel {
 public:
  /// Calls `broadcast_state`. Gradients travel in buckets of up to `bucket_bytes`, or one alone.
  DataParallel(World world, std::shared_ptr<nn::Module> module,
               std::int64_t bucket_bytes = 25 << 20);

  /// Call it between `backward` and the optimizer's step. A parameter that has a gradient on only
  /// some ranks counts as zero on the others.
  void average_gradients() const;
  /// Gives every rank the parameters and buffers of rank 0. Batch statistics drift apart without
  /// it.
  void broadcast_state() const;

 private:
  World world_;
  std::shared_ptr<nn::Module> module_;
  std::int64_t bucket_bytes_;
};

}  // namespace tg::mpi
