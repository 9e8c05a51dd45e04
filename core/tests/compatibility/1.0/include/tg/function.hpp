#pragma once

// Operations with a gradient of the user's own.

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tg/tensor.hpp"

namespace tg::autograd {

// NOLINTNEXTLINE(readability-identifier-naming)
using variable_list = std::vector<Tensor>;
using tensor_list = variable_list;  // NOLINT(readability-identifier-naming)

/// What one call of a Function's `forward` leaves for its `backward`.
class AutogradContext {
 public:
  /// `backward` gets the values that the tensors have when `forward` returns.
  void save_for_backward(variable_list tensors) { saved_ = std::move(tensors); }
  const variable_list& get_saved_variables() const { return saved_; }
  /// `index` counts the arguments that are tensors.
  bool needs_input_grad(std::size_t index) const { return index < needs_.size() && needs_[index]; }
  void mark_non_differentiable(variable_list outputs) { constant_outputs_ = std::move(outputs); }

  std::map<std::string, Scalar> saved_data;

 private:
  friend class FunctionCall;
  variable_list saved_, constant_outputs_;
  std::vector<bool> needs_;
};

namespace detail {

using BackwardFunction = std::function<variable_list(AutogradContext*, const variable_list&)>;

/// What `Function::apply` calls. An argument that is no tensor is an undefined one.
TG_API variable_list apply_function(const variable_list& arguments,
                                    const std::function<variable_list(AutogradContext*)>& forward,
                                    BackwardFunction backward);

}  // namespace detail

/// Derive `T` from this, and give it two static functions:
///   forward(AutogradContext*, arguments...), which returns a Tensor or a variable_list;
///   backward(AutogradContext*, variable_list grad_outputs), which returns a gradient, or an
///   undefined tensor, for each argument.
template <typename T>
struct Function {  // NOLINT(bugprone-crtp-constructor-accessibility): it is never constructed
  template <typename... Args>
  static auto apply(const Args&... args) {
    static_assert(!(std::is_same_v<Args, variable_list> || ...), "pass each tensor by itself");
    const variable_list outputs = detail::apply_function(
        {tensor_or_none(args)...},
        [&](AutogradContext* context) { return variable_list{T::forward(context, args...)}; },
        [](AutogradContext* context, const variable_list& grads) -> variable_list {
          return T::backward(context, grads);
        });
    if constexpr (std::is_same_v<decltype(T::forward(nullptr, args...)), Tensor>) {
      return Tensor(outputs[0]);
    } else {
      return variable_list(outputs);
    }
  }

 private:
  static Tensor tensor_or_none(const Tensor& tensor) { return tensor; }
  template <typename Other>
  static Tensor tensor_or_none(const Other& /*other*/) {
    return {};
  }
};

}  // namespace tg::autograd
