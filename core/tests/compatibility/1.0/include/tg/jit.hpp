#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {
namespace detail {

/// Arguments or results, taken apart. `bytes` has the plain values and the containers' sizes.
struct Packed {
  std::vector<Tensor> tensors;
  std::vector<SymInt> integers;
  std::string bytes;
};

template <typename T>
concept Plain = Arithmetic<T> || std::is_enum_v<T> || std::is_same_v<T, Device>;
template <typename T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <typename T>
concept Container = requires(T& all, typename T::value_type one) { all.insert(all.end(), one); };

template <typename T>
void pack(Packed& packed, const T& value) {
  if constexpr (std::is_same_v<T, Tensor>) {
    packed.tensors.push_back(value);
  } else if constexpr (std::is_same_v<T, SymInt>) {
    packed.integers.push_back(value);
  } else if constexpr (Plain<T>) {
    packed.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (Optional<T>) {
    pack(packed, value.has_value());
    if (value) pack(packed, *value);
  } else if constexpr (TupleLike<T>) {
    std::apply([&](const auto&... parts) { (pack(packed, parts), ...); }, value);
  } else {
    static_assert(Container<T>,
                  "a function under tg::jit takes and returns tensors, SymInts, numbers, enums, "
                  "devices, std::strings, and optionals, tuples and containers of these");
    pack(packed, value.size());
    for (const typename T::value_type& part : value) pack(packed, part);
  }
}

/// Undoes `pack`, in the same order.
class Unpacker {
 public:
  explicit Unpacker(const Packed& packed) : packed_(packed) {}

  template <typename T>
  T take() {
    if constexpr (std::is_same_v<T, Tensor>) {
      return packed_.tensors[tensors_++];
    } else if constexpr (std::is_same_v<T, SymInt>) {
      return packed_.integers[integers_++];
    } else if constexpr (Plain<T>) {
      std::array<char, sizeof(T)> bytes{};
      bytes_ += packed_.bytes.copy(bytes.data(), bytes.size(), bytes_);
      return std::bit_cast<T>(bytes);
    } else if constexpr (Optional<T>) {
      return take<bool>() ? T(take<typename T::value_type>()) : T();
    } else if constexpr (TupleLike<T>) {
      return take_parts<T>(std::make_index_sequence<std::tuple_size_v<T>>());
    } else {
      T all;
      for (auto left = take<std::size_t>(); left > 0; --left) {
        all.insert(all.end(), take<typename T::value_type>());
      }
      return all;
    }
  }

 private:
  template <typename T, std::size_t... Index>
  T take_parts(std::index_sequence<Index...> /*indices*/) {
    return T{take<std::remove_cvref_t<std::tuple_element_t<Index, T>>>()...};
  }

  const Packed& packed_;
  std::size_t tensors_ = 0;
  std::size_t integers_ = 0;
  std::size_t bytes_ = 0;
};

/// All that has been captured of one function.
class TG_API Captures {
 public:
  using Function = std::function<Packed(const Packed&)>;

  Captures();
  Captures(const Captures&) = delete;
  Captures& operator=(const Captures&) = delete;
  ~Captures();

  /// `types` tells apart calls whose arguments have different types.
  Packed call(const void* types, const Packed& arguments, const Function& function);
  std::int64_t capture_count() const;
  std::int64_t replay_count() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace detail

/// What `jit` returns. Its copies share the function and its captures, and threads may call it.
template <typename Function>
class Jit {
 public:
  explicit Jit(Function function) : shared_(std::make_shared<Shared>(std::move(function))) {}

  template <typename... Args>
  auto operator()(const Args&... args) const {
    using Result = std::remove_cvref_t<std::invoke_result_t<Function&, const Args&...>>;
    static char types = 0;
    detail::Packed arguments;
    arguments.tensors.reserve(sizeof...(Args));
    (detail::pack(arguments, args), ...);
    const detail::Packed results =
        shared_->captures.call(&types, arguments, [this](const detail::Packed& packed) {
          const auto values = detail::Unpacker(packed).take<std::tuple<Args...>>();
          detail::Packed returned;
          if constexpr (std::is_void_v<Result>) {
            std::apply(shared_->function, values);
          } else {
            detail::pack(returned, std::apply(shared_->function, values));
          }
          return returned;
        });
    if constexpr (!std::is_void_v<Result>) return detail::Unpacker(results).take<Result>();
  }

  /// How many calls ran the function, and how many did not need to.
  std::int64_t captures() const { return shared_->captures.capture_count(); }
  std::int64_t replays() const { return shared_->captures.replay_count(); }

 private:
  struct Shared {
    explicit Shared(Function function) : function(std::move(function)) {}
    Function function;
    detail::Captures captures;
  };
  std::shared_ptr<Shared> shared_;
};

/// Wraps a function so that later calls submit its kernels without running its code. A call has the
/// function's effects on tensors, gradients and generators, and returns new tensors with no
/// history.
///
/// The values of tensors and of symbolic SymInts are inputs, be the tensors arguments or captured.
/// Any other difference in the arguments captures again. A host read in the function is an Error.
///
/// Host variables that the function captures are invisible, so a replay uses their old values.
/// `set_jit_check(true)` finds where that matters.
template <typename Function>
Jit<Function> jit(Function function) {
  return Jit<Function>(std::move(function));
}

}  // namespace tg
