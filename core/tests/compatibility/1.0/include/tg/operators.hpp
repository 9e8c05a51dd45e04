// Named operators: a portable definition, and perhaps a gradient and kernels of one's own.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tg/error.hpp"
#include "tg/tensor.hpp"

namespace tg {

using Attribute = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>,
                               std::vector<double>, Tensor>;
using Attributes = std::map<std::string, Attribute>;

/// One call of an operator. An optional input that is left out is an undefined tensor.
struct OperatorCall {
  std::vector<Tensor> inputs;
  Attributes attributes;
  /// Empty for the definition. For a kernel they tell only shapes and dtypes.
  std::vector<Tensor> outputs;

  /// The attribute, or `fallback` if the call has none of that name. An integer passes for a
  /// double.
  template <typename T>
  T attribute(const std::string& name, T fallback) const {
    const auto found = attributes.find(name);
    if (found == attributes.end()) return fallback;
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    if constexpr (std::is_same_v<T, double>) {
      if (const auto* whole = std::get_if<std::int64_t>(&found->second))
        return static_cast<double>(*whole);
    }
    throw Error("the attribute '" + name + "' has another type than the operator takes");
  }
};

/// A kernel in a vendor's language. Its entry takes a pointer to the row-major elements of each
/// input and then of each output, and after those the launch's scalars, of 64 bits each.
struct NativeKernel {
  struct Launch {
    /// Groups along each axis, and the threads of each.
    std::array<std::uint32_t, 3> grid{1, 1, 1};
    std::array<std::uint32_t, 3> group{1, 1, 1};
    std::vector<std::uint64_t> scalars;
  };

  /// "cuda", "opencl", "msl", "ascendc", or whatever else a plugin takes.
  std::string language;
  std::string entry;
  std::string source;
  /// Returns nothing for a call that the kernel cannot serve, such as one of another dtype.
  std::function<std::optional<Launch>(const OperatorCall&)> launch;
};

/// The row-major elements of each input and output of a call, in the host's memory.
class TG_API HostArrays {
 public:
  HostArrays(const OperatorCall& call, std::vector<void*> addresses)
      : call_(call), addresses_(std::move(addresses)) {}

  // These throw if there is no such array, or if T is not its dtype. std::byte suits any.
  template <typename T>
  std::span<const T> input(std::size_t number) const {
    return elements<T>(number, false);
  }
  template <typename T>
  std::span<T> output(std::size_t number) const {
    return elements<T>(number, true);
  }

 private:
  template <typename T>
  std::span<T> elements(std::size_t number, bool is_output) const {
    std::optional<DType> dtype;
    if constexpr (!std::is_same_v<T, std::byte>) dtype = dtype_of<T>();
    const std::span<std::byte> all = bytes(number, is_output, dtype);
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }
  std::span<std::byte> bytes(std::size_t number, bool is_output, std::optional<DType> dtype) const;

  const OperatorCall& call_;
  std::vector<void*> addresses_;
};

struct Operator {
  std::string name;
  /// In tensor operations. It gives the outputs their shapes and dtypes, and runs wherever no
  /// kernel below does.
  std::function<std::vector<Tensor>(const OperatorCall&)> definition;
  /// Takes a gradient for each output. Returns one, or an undefined tensor, for each input. Without
  /// it, the definition is differentiated.
  std::function<std::vector<Tensor>(const OperatorCall&, const std::vector<Tensor>&)> gradient;
  /// The first that the device takes is used.
  std::vector<NativeKernel> kernels;
  /// For a device that is the host's processor. Returns false for a call that it cannot serve.
  std::function<bool(const OperatorCall&, const HostArrays&)> host_kernel;
};

/// Throws if the name is taken. Any thread may call these.
TG_API void register_operator(Operator op);
TG_API void unregister_operator(std::string_view name);
TG_API bool has_operator(std::string_view name);
TG_API std::vector<std::string> operator_names();

/// A kernel of the operator's own runs at once. The definition stands in for it while a function is
/// traced, and for tensors that are empty, complex or of a symbolic size.
TG_API std::vector<Tensor> call_operator(std::string_view name, std::vector<Tensor> inputs,
                                         Attributes attributes = {});

/// While it lives, this thread's calls use only the definitions.
class TG_API PortableOperators {
 public:
  PortableOperators();
  PortableOperators(const PortableOperators&) = delete;
  PortableOperators& operator=(const PortableOperators&) = delete;
  ~PortableOperators();
};

}  // namespace tg
