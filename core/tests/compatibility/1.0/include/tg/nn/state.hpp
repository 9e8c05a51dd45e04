#pragma once

// Models as plain structs, in tinygrad's manner:
//
//   struct Net {
//     tg::Tensor weight, bias;
//     std::vector<Block> blocks;
//     TG_FIELDS(weight, bias, blocks);
//   };
//
// A field is a tensor, a module, another such struct, or a sequence of any of these.

#include <string>
#include <string_view>
#include <vector>

#include "tg/module.hpp"

#define TG_FIELDS(...)                                                                  \
  void collect_fields(const std::string& prefix, ::tg::nn::NamedTensors& found) const { \
    ::tg::detail::collect_fields(prefix, #__VA_ARGS__, found, __VA_ARGS__);             \
  }                                                                                     \
  static_assert(true)

namespace tg::detail {

/// Takes the first name off a list with commas.
TG_API std::string take_name(std::string_view& names);

template <typename T>
void collect_tensors(const std::string& name, const T& value, nn::NamedTensors& found) {
  const std::string prefix = name.empty() ? name : name + ".";
  if constexpr (std::is_same_v<T, Tensor>) {
    if (value.defined()) found.emplace_back(name, value);
  } else if constexpr (std::derived_from<T, nn::Module>) {
    for (const auto& [own, tensor] : value.named_tensors())
      found.emplace_back(prefix + own, tensor);
  } else if constexpr (requires { value.is_empty(), *value; }) {
    if (!value.is_empty()) collect_tensors(name, *value, found);
  } else if constexpr (requires { value.collect_fields(prefix, found); }) {
    value.collect_fields(prefix, found);
  } else {
    static_assert(requires { std::begin(value); }, "a struct lists its members with TG_FIELDS");
    int position = 0;
    for (const auto& item : value)
      collect_tensors(prefix + std::to_string(position++), item, found);
  }
}

template <typename... Fields>
void collect_fields(const std::string& prefix, std::string_view names, nn::NamedTensors& found,
                    const Fields&... fields) {
  (collect_tensors(prefix + take_name(names), fields, found), ...);
}

template <typename Model>
nn::NamedTensors tensors_of(const Model& model) {
  nn::NamedTensors found;
  collect_tensors("", model, found);
  return found;
}

TG_API std::vector<Tensor> trainable(const nn::NamedTensors& tensors);
TG_API nn::StateDict detached(const nn::NamedTensors& tensors);
TG_API void copy_state(const nn::StateDict& own, const nn::StateDict& state, bool strict);

}  // namespace tg::detail

namespace tg::nn {

/// The tensors that require a gradient, each once.
template <typename Model>
std::vector<Tensor> get_parameters(const Model& model) {
  return detail::trainable(detail::tensors_of(model));
}

/// As the members of Module do.
template <typename Model>
StateDict get_state_dict(const Model& model) {
  return detail::detached(detail::tensors_of(model));
}
template <typename Model>
void load_state_dict(const Model& model, const StateDict& state, bool strict = true) {
  detail::copy_state(get_state_dict(model), state, strict);
}

/// Puts `prefix` and a dot before each name, so that several states can share a file.
TG_API StateDict with_prefix(std::string_view prefix, const StateDict& state);
/// The entries that have that prefix, without it.
TG_API StateDict under_prefix(std::string_view prefix, const StateDict& state);

}  // namespace tg::nn
