#pragma once

// Modules that hold other modules.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "tg/module.hpp"

namespace tg::nn {

/// Runs modules that map one tensor to one tensor, in order.
class TG_API SequentialImpl : public Module {
 public:
  SequentialImpl() = default;
  template <typename... Modules>
  explicit SequentialImpl(const Modules&... modules) {
    (push_back(modules), ...);
  }

  template <typename Handle>
  void push_back(const Handle& module) {
    push_back(std::to_string(size()), module);
  }
  template <typename Handle>
  void push_back(std::string name, const Handle& module) {
    auto* layer = register_module(std::move(name), module).get();
    layers_.push_back({layer, [](Module& self, const Tensor& input) -> Tensor {
                         return static_cast<decltype(layer)>(&self)->forward(input);
                       }});
  }
  std::size_t size() const { return layers_.size(); }
  Tensor forward(Tensor input);

 private:
  struct Layer {
    Module* module;
    Tensor (*forward)(Module&, const Tensor&);
  };
  std::vector<Layer> layers_;
};
TG_MODULE(Sequential);

/// Modules of one type, named "0", "1" and so on.
template <typename Handle>
class ModuleListImpl : public Module {
 public:
  void push_back(const Handle& module) {
    register_module(std::to_string(size()), module);
    modules_.push_back(module);
  }
  std::size_t size() const { return modules_.size(); }
  const Handle& at(std::size_t position) const { return modules_.at(position); }
  auto begin() const { return modules_.begin(); }
  auto end() const { return modules_.end(); }

 private:
  std::vector<Handle> modules_;
};
template <typename Handle>
using ModuleList = ModuleHolder<ModuleListImpl<Handle>>;

}  // namespace tg::nn
