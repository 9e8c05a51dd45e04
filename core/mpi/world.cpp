#include <fmt/core.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <exception>

#include "tg/autograd.hpp"
#include "tg/creation.hpp"
#include "tg/mpi.hpp"

namespace tg::mpi {
namespace {

/// MPI counts in an int.
constexpr std::size_t longest_message = 1 << 30;

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw Error(fmt::format("MPI failed: {}", text.data()));
}

/// Passes the tensor's elements, as `dtype`, to `exchange` in pieces, and writes them back.
void on_host(const Tensor& tensor, DType dtype, const auto& exchange) {
  const NoGradGuard no_grad;
  std::vector<std::byte> bytes = tensor.to(dtype).to_bytes();
  for (std::size_t at = 0; at < bytes.size(); at += longest_message)
    check(exchange(&bytes[at], static_cast<int>(std::min(bytes.size() - at, longest_message))));
  tensor.copy_(from_bytes(bytes, tensor.sizes(), tensor.options().dtype(dtype)));
}

}  // namespace

class World::State {
 public:
  enum class Call : std::uint8_t { Leave, Barrier, Broadcast, AllReduce };

  State() {
    int has_started = 0;
    int has_ended = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (has_ended != 0) throw Error("MPI has ended, and cannot start again; keep one mpi::World");
    owns_mpi_ = has_started == 0;
    if (int granted = 0; owns_mpi_)
      check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted));
    check(MPI_Comm_dup(MPI_COMM_WORLD, &ranks));
    check(MPI_Comm_set_errhandler(ranks, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(ranks, &rank));
    check(MPI_Comm_size(ranks, &size));
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  /// After an exception MPI is left running, so that mpirun ends the whole job with an error.
  ~State() {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (has_ended != 0 || std::uncaught_exceptions() > 0) return;
    if (Bounds bounds = bounds_of(Call::Leave); !has_lost_rank_) exchange(bounds);
    MPI_Comm_free(&ranks);
    if (owns_mpi_) MPI_Finalize();
  }

  /// MPI would hang, or mix up the data, if the ranks made different calls.
  void agree(const char* name, Call call, std::int64_t detail = 0, const Tensor& tensor = {}) {
    const Bounds own = bounds_of(call, detail, tensor);
    Bounds all = own;
    if (!has_lost_rank_) check(exchange(all));
    has_lost_rank_ = has_lost_rank_ || all[0] == static_cast<std::int64_t>(Call::Leave);
    if (has_lost_rank_) throw Error(fmt::format("{}: another rank has left the job", name));
    if (all != own)
      throw Error(
          fmt::format("{}: the ranks differ in the call, or in its tensor's dtype or size", name));
  }

  MPI_Comm ranks = MPI_COMM_NULL;
  int rank = 0;
  int size = 1;

 private:
  /// Four numbers and their negations, whose minima are theirs again only if all ranks agree.
  using Bounds = std::array<std::int64_t, 8>;

  static Bounds bounds_of(Call call, std::int64_t detail = 0, const Tensor& tensor = {}) {
    Bounds bounds{static_cast<std::int64_t>(call), detail};
    if (tensor.defined()) {
      bounds[2] = static_cast<std::int64_t>(tensor.dtype());
      bounds[3] = tensor.numel();
    }
    std::transform(bounds.begin(), bounds.begin() + 4, bounds.begin() + 4, std::negate());
    return bounds;
  }

  int exchange(Bounds& bounds) const {
    return MPI_Allreduce(MPI_IN_PLACE, bounds.data(), std::tuple_size_v<Bounds>, MPI_INT64_T,
                         MPI_MIN, ranks);
  }

  bool owns_mpi_ = false;
  bool has_lost_rank_ = false;
};

World::World() : state_(std::make_shared<State>()) {}

int World::rank() const { return state_->rank; }
int World::size() const { return state_->size; }

void World::barrier() const { state_->agree("barrier", State::Call::Barrier); }

void World::broadcast(const Tensor& tensor, int root) const {
  state_->agree("broadcast", State::Call::Broadcast, root, tensor);
  if (root < 0 || root >= size())
    throw Error(fmt::format("broadcast: there is no rank {} among {}", root, size()));
  on_host(tensor, tensor.dtype(), [&](std::byte* data, int bytes) {
    return MPI_Bcast(data, bytes, MPI_BYTE, root, state_->ranks);
  });
}

void World::all_reduce(const Tensor& tensor, ReduceOp op) const {
  state_->agree("all_reduce", State::Call::AllReduce, static_cast<std::int64_t>(op), tensor);
  if (tensor.is_complex() || (op == ReduceOp::Mean && !tensor.is_floating_point()))
    throw Error(
        fmt::format("all_reduce: this operation does not take {}", to_string(tensor.dtype())));
  const bool is_wide = tensor.dtype() == kFloat64 || tensor.dtype() == kUInt64;
  const DType dtype = is_wide ? tensor.dtype() : tensor.is_floating_point() ? kFloat32 : kInt64;
  MPI_Datatype type = is_wide ? MPI_UINT64_T : MPI_INT64_T;
  if (tensor.is_floating_point()) type = is_wide ? MPI_DOUBLE : MPI_FLOAT;
  MPI_Op fold = op == ReduceOp::Min ? MPI_MIN : op == ReduceOp::Max ? MPI_MAX : MPI_SUM;
  const NoGradGuard no_grad;
  // Dividing first keeps a sum of halves from overflowing on its way back.
  const Tensor terms = op == ReduceOp::Mean ? tensor.to(dtype).div(size()) : tensor;
  on_host(terms, dtype, [&](std::byte* data, int bytes) {
    return MPI_Allreduce(MPI_IN_PLACE, data, bytes / static_cast<int>(element_size(dtype)), type,
                         fold, state_->ranks);
  });
  if (op == ReduceOp::Mean) tensor.copy_(terms);
}

}  // namespace tg::mpi
