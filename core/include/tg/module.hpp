#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tg/tensor.hpp"

namespace tg::nn {

using StateDict = std::map<std::string, Tensor>;
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

template <typename Impl>
class ModuleHolder;

/// The base of layers and models: a tree of named parameters and buffers.
class TG_API Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  Tensor register_parameter(std::string name, Tensor tensor, bool requires_grad = true);
  Tensor register_buffer(std::string name, Tensor tensor);
  template <std::derived_from<Module> Impl>
  std::shared_ptr<Impl> register_module(std::string name, std::shared_ptr<Impl> module) {
    add_child(std::move(name), module);
    return module;
  }
  template <typename Impl>
  std::shared_ptr<Impl> register_module(std::string name, const ModuleHolder<Impl>& holder) {
    return register_module(std::move(name), holder.ptr());
  }

  // In the order of registration, with names such as "0.weight". A shared tensor is listed once.
  std::vector<Tensor> parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  NamedTensors named_parameters(bool recurse = true) const;
  NamedTensors named_buffers(bool recurse = true) const;
  /// Parameters and buffers, with a shared one under each of its names.
  NamedTensors named_tensors() const;
  const std::vector<std::pair<std::string, std::shared_ptr<Module>>>& named_children() const {
    return children_;
  }
  /// Calls `function` on each module below this one, and then on this one.
  void apply(const std::function<void(Module&)>& function);
  /// Null unless this is the module of the handle type `Handle`, as in `module.as<Linear>()`.
  template <typename Handle>
  auto* as() {
    return dynamic_cast<std::remove_reference_t<decltype(*std::declval<Handle>())>*>(this);
  }

  /// Detached aliases of all parameters and buffers.
  StateDict state_dict() const;
  /// Copies values in. If a shape differs, or with `strict` if a key is missing or extra, it
  /// changes nothing and throws an Error that names every such key.
  void load_state_dict(const StateDict& state, bool strict = true);

  virtual void train(bool on = true);
  void eval() { train(false); }
  bool is_training() const;
  /// Moves parameters, gradients and buffers. A dtype applies to the floating-point ones only.
  void to(const TensorOptions& options);
  void to(Device device, DType dtype) { to(TensorOptions(device).dtype(dtype)); }
  void zero_grad(bool set_to_none = true);

 private:
  TG_LOCAL void check_name(const std::string& name) const;
  void add_child(std::string name, std::shared_ptr<Module> child);
  TG_LOCAL bool contains(const Module& module) const;
  TG_LOCAL NamedTensors collect(NamedTensors Module::* kind, bool recurse) const;

  NamedTensors parameters_;
  NamedTensors buffers_;
  std::vector<std::pair<std::string, std::shared_ptr<Module>>> children_;
  std::shared_ptr<std::atomic<bool>> training_ = std::make_shared<std::atomic<bool>>(true);
};

/// A module with no state but its options, made from them or from their arguments.
template <typename Options>
struct WithOptions : Module {
  template <typename... Args>
  explicit WithOptions(const Args&... args)
    requires std::constructible_from<Options, const Args&...>
      : options(args...) {}

  Options options;
};

/// A shared handle to a module, constructed with the module's own arguments.
template <typename Impl>
class ModuleHolder {
 public:
  ModuleHolder()
    requires std::default_initializable<Impl>
      : impl_(std::make_shared<Impl>()) {}
  /// An empty handle, to be assigned later.
  ModuleHolder(std::nullptr_t) {}
  ModuleHolder(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  template <typename First, typename... Rest>
    requires(sizeof...(Rest) > 0 || !(std::derived_from<First, ModuleHolder> ||
                                      std::same_as<First, std::shared_ptr<Impl>>))
  explicit ModuleHolder(const First& first, const Rest&... rest)
      : impl_(std::make_shared<Impl>(first, rest...)) {}

  const std::shared_ptr<Impl>& ptr() const {
    if (!impl_) throw Error("this module handle is empty: assign a module to it first");
    return impl_;
  }
  Impl* operator->() const { return ptr().get(); }
  Impl& operator*() const { return *ptr(); }
  bool is_empty() const { return !impl_; }

  template <typename... Args>
  auto operator()(Args&&... args) const {
    return ptr()->forward(std::forward<Args>(args)...);
  }

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace tg::nn

/// Declares `Name` as the handle to the module `NameImpl`.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_MODULE(Name) using Name = ::tg::nn::ModuleHolder<Name##Impl>
