#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "tg/tensor.hpp"

namespace tg {

/// A handle to a stream of random numbers, whose uniform bits are the same on every device.
/// Threads may share it.
class TG_API Generator {
 public:
  explicit Generator(std::uint64_t seed = 0);

  /// Starts the stream of `seed` from its beginning.
  void set_current_seed(std::uint64_t seed) const;
  std::uint64_t current_seed() const;
  /// How many tensors were drawn since seeding. With the seed, this is the whole state.
  std::uint64_t get_offset() const;
  void set_offset(std::uint64_t offset) const;
  /// The seed and the offset, as two uint64.
  Tensor get_state() const;
  void set_state(const Tensor& state) const;
  /// Advances by one draw, and returns the key from which that draw's elements are computed.
  std::uint64_t next_key() const;

  bool operator==(const Generator&) const = default;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// What is used when no generator is given. Its first seed is 0.
TG_API const Generator& default_generator();
TG_API void manual_seed(std::uint64_t seed);

/// Makes a generator this thread's default until the end of the scope.
class TG_API GeneratorGuard {
 public:
  explicit GeneratorGuard(Generator generator);
  GeneratorGuard(const GeneratorGuard&) = delete;
  GeneratorGuard& operator=(const GeneratorGuard&) = delete;
  ~GeneratorGuard();

 private:
  Generator generator_;
  const Generator* previous_;
};

/// Uniform in [0, 1).
TG_API Tensor rand(const SymIntArrayRef& size, const Generator& generator,
                   const TensorOptions& options = {});
TG_API Tensor randn(const SymIntArrayRef& size, const Generator& generator,
                    const TensorOptions& options = {});
/// Uniform in [low, high), as int64 by default.
TG_API Tensor randint(std::int64_t low, std::int64_t high, const SymIntArrayRef& size,
                      const Generator& generator, const TensorOptions& options = {});
TG_API Tensor randperm(std::int64_t n, const Generator& generator,
                       const TensorOptions& options = {});

TG_API Tensor rand_like(const Tensor& self, const TensorOptions& options = {});
TG_API Tensor randn_like(const Tensor& self, const TensorOptions& options = {});
TG_API Tensor randint_like(const Tensor& self, std::int64_t low, std::int64_t high,
                           const TensorOptions& options = {});
inline Tensor randint_like(const Tensor& self, std::int64_t high,
                           const TensorOptions& options = {}) {
  return randint_like(self, 0, high, options);
}

inline Tensor randperm(std::int64_t n, const TensorOptions& options = {}) {
  return randperm(n, default_generator(), options);
}
inline Tensor rand(const SymIntArrayRef& size, const TensorOptions& options = {}) {
  return rand(size, default_generator(), options);
}
inline Tensor randn(const SymIntArrayRef& size, const TensorOptions& options = {}) {
  return randn(size, default_generator(), options);
}
inline Tensor randint(std::int64_t low, std::int64_t high, const SymIntArrayRef& size,
                      const TensorOptions& options = {}) {
  return randint(low, high, size, default_generator(), options);
}
inline Tensor randint(std::int64_t high, const SymIntArrayRef& size,
                      const TensorOptions& options = {}) {
  return randint(0, high, size, options);
}
inline Tensor randint(std::int64_t high, const SymIntArrayRef& size, const Generator& generator,
                      const TensorOptions& options = {}) {
  return randint(0, high, size, generator, options);
}

}  // namespace tg
