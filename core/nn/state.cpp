#include "tg/nn/state.hpp"

#include "nn/distinct.hpp"
#include "tensor/checks.hpp"
#include "tensor/pending.hpp"

namespace tg {

using nn::StateDict;

std::string detail::take_name(std::string_view& names) {
  std::string name(names.substr(0, names.find(',')));
  names.remove_prefix(std::min(name.size() + 1, names.size()));
  std::erase(name, ' ');
  return name;
}

std::vector<Tensor> detail::trainable(const nn::NamedTensors& tensors) {
  std::vector<Tensor> found;
  for (const auto& [name, tensor] : nn::without_repeats(tensors)) {
    if (tensor.requires_grad()) found.push_back(tensor);
  }
  return found;
}

StateDict detail::detached(const nn::NamedTensors& tensors) {
  StateDict state;
  for (const auto& [name, tensor] : tensors) state.emplace(name, tensor.detach());
  return state;
}

void detail::copy_state(const StateDict& own, const StateDict& state, bool strict) {
  std::string faults;
  const auto report = [&](const std::string& fault) {
    faults += (faults.empty() ? "" : "; ") + fault;
  };
  std::vector<std::pair<Tensor, Tensor>> copies;
  for (const auto& [name, tensor] : own) {
    const auto given = state.find(name);
    if (given == state.end()) {
      if (strict) report(fmt::format("\"{}\" is missing", name));
    } else if (given->second.sym_sizes() != tensor.sym_sizes()) {
      report(fmt::format("\"{}\" is {}, but the module's is {}", name, shape_text(given->second),
                         shape_text(tensor)));
    } else {
      copies.emplace_back(tensor, given->second.detach().clone());  // It may alias another of ours.
    }
  }
  for (const auto& [name, tensor] : state) {
    if (strict && !own.contains(name)) report(fmt::format("\"{}\" is not in the module", name));
  }
  if (!faults.empty()) fail("load_state_dict: {}", faults);
  const pending::Uncut uncut;
  for (const auto& [target, source] : copies) target.copy_(source);
}

StateDict nn::with_prefix(std::string_view prefix, const StateDict& state) {
  StateDict renamed;
  for (const auto& [name, tensor] : state)
    renamed.emplace(fmt::format("{}.{}", prefix, name), tensor);
  return renamed;
}

StateDict nn::under_prefix(std::string_view prefix, const StateDict& state) {
  const std::string start = fmt::format("{}.", prefix);
  StateDict found;
  for (const auto& [name, tensor] : state) {
    if (name.starts_with(start)) found.emplace(name.substr(start.size()), tensor);
  }
  return found;
}

}  // namespace tg
