// RNN, GRU and LSTM, unrolled over time.

#include <algorithm>
#include <cctype>
#include <functional>

#include "ops/operator.hpp"

namespace tg::onnx {
namespace {

using Activation = std::function<Tensor(const Tensor&)>;

/// An activation that is also an operator, whose alpha and beta are taken from those that are left.
Activation activation_named(std::string name, std::vector<double>& alphas,
                            std::vector<double>& betas) {
  const auto take = [](std::vector<double>& list, double fallback) {
    if (list.empty()) return fallback;
    const double first = list.front();
    list.erase(list.begin());
    return first;
  };
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name == "sigmoid") return &Tensor::sigmoid;
  if (name == "tanh") return &Tensor::tanh;
  if (name == "relu") return &Tensor::relu;
  if (name == "softsign") return softsign;
  if (name == "softplus") return [](const Tensor& x) { return softplus(x); };
  const double a = take(alphas, name == "leakyrelu" ? 0.01 : name == "hardsigmoid" ? 0.2 : 1);
  if (name == "leakyrelu") return [a](const Tensor& x) { return leaky_relu(x, a); };
  if (name == "thresholdedrelu") return [a](const Tensor& x) { return where(x > a, x, 0); };
  if (name == "elu") return [a](const Tensor& x) { return elu(x, a); };
  const double b = take(betas, name == "hardsigmoid" ? 0.5 : name == "affine" ? 0 : 1);
  if (name == "affine") return [a, b](const Tensor& x) { return x * a + b; };
  if (name == "scaledtanh") return [a, b](const Tensor& x) { return (x * b).tanh() * a; };
  if (name == "hardsigmoid") return [a, b](const Tensor& x) { return (x * a + b).clamp(0, 1); };
  refuse("there is no activation '{}'", name);
}

/// Those of each direction in turn.
std::vector<std::vector<Activation>> activations_of(const Call& c, std::int64_t directions) {
  std::vector<std::string> usual{"Tanh"};
  if (c.node.type != "RNN") usual.insert(usual.begin(), "Sigmoid");
  if (c.node.type == "LSTM") usual.emplace_back("Tanh");
  const auto names = c.get<std::vector<std::string>>("activations", usual);
  if (names.empty() || names.size() % usual.size() != 0) refuse("it has too few activations");
  auto alphas = c.get<std::vector<double>>("activation_alpha", std::vector<double>());
  auto betas = c.get<std::vector<double>>("activation_beta", std::vector<double>());
  std::vector<std::vector<Activation>> all(directions);
  for (std::size_t i = 0; i < directions * usual.size(); ++i) {
    all[i / usual.size()].push_back(activation_named(names[i % names.size()], alphas, betas));
  }
  return all;
}

/// The weights of one direction, and its state.
struct Recurrence {
  Tensor gate(std::size_t function, const Tensor& x) const {
    return activations[function](c.has("clip") ? x.clamp(-c.real("clip"), c.real("clip")) : x);
  }
  Tensor part(const Tensor& gates, std::int64_t index) const {
    return gates.narrow(-1, index * size, size);
  }

  /// `input` has been through its own weights.
  void step(const Tensor& input) {
    const Tensor carried = linear(hidden, weight, bias);
    if (c.node.type == "RNN") {
      hidden = gate(0, input + carried);
    } else if (c.node.type == "GRU") {
      const Tensor update = gate(0, part(input + carried, 0)),
                   reset = gate(0, part(input + carried, 1));
      const Tensor recalled =
          c.flag("linear_before_reset")
              ? reset * part(carried, 2)
              : linear(reset * hidden, weight.narrow(0, 2 * size, size), part(bias, 2));
      hidden = (1 - update) * gate(1, part(input, 2) + recalled) + update * hidden;
    } else {
      const Tensor gates = input + carried;
      const auto peeping = [&](std::int64_t index) {
        const Tensor own = part(gates, index);
        return gate(0, peepholes.defined() ? own + part(peepholes, index) * cell : own);
      };
      const Tensor admit = peeping(0), keep = c.flag("input_forget") ? 1 - admit : peeping(2);
      cell = keep * cell + admit * gate(1, part(gates, 3));
      hidden = peeping(1) * activations[2](cell);
    }
  }

  const Call& c;
  std::vector<Activation> activations;
  std::int64_t size;
  Tensor weight, bias, peepholes, hidden, cell;
};

Outputs recurrent_rule(const Call& c) {
  const bool is_batch_first = c.flag("layout");
  const auto time_first = [&](const Tensor& x) { return is_batch_first ? x.transpose(0, 1) : x; };
  const Tensor x = time_first(c.with_rank(0, 3, 3)), weights = c.with_rank(2, 3, 3);
  const std::string direction = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::int64_t steps = x.size(0), gates = weights.size(1), size = weights.size(2);
  if (steps == 0 || steps > c.machine.max_loop_iterations) {
    refuse("it has {} steps, but may have from 1 to max_loop_iterations", steps);
  }
  const auto activations = activations_of(c, directions);
  std::vector<Tensor> sequences, hiddens, cells;
  for (std::int64_t d = 0; d < directions; ++d) {
    const auto initial = [&](std::size_t input) {
      return c.has(input) ? time_first(c[input])[d] : zeros({x.sym_size(1), size}, x.options());
    };
    const Tensor bias = c.has(3) ? c[3][d] : zeros({2 * gates}, x.options());
    Recurrence r{c,
                 activations[d],
                 size,
                 weights[d],
                 bias.narrow(0, gates, gates),
                 c.has(7) ? c[7][d] : Tensor(),
                 initial(5),
                 initial(6)};
    const Tensor inputs = linear(x, c[1][d], bias.narrow(0, 0, gates));
    std::vector<Tensor> outputs(steps);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t t = d == 1 || direction == "reverse" ? steps - 1 - i : i;
      const Tensor hidden = r.hidden, cell = r.cell;
      r.step(inputs[t]);
      outputs[t] = r.hidden;
      if (!c.has(4)) continue;
      const Tensor is_live = c[4].unsqueeze(1) > t;
      outputs[t] = where(is_live, r.hidden, 0);
      r.hidden = where(is_live, r.hidden, hidden);
      r.cell = where(is_live, r.cell, cell);
    }
    sequences.push_back(stack(outputs));
    hiddens.push_back(r.hidden);
    cells.push_back(r.cell);
  }
  const Tensor y = stack(sequences, 1);
  return {is_batch_first ? y.movedim(2, 0) : y, time_first(stack(hiddens)),
          time_first(stack(cells))};
}

}  // namespace

Operators recurrent_operators() {
  // These are not folded, since folding allows no iterations.
  return {{"GRU", recurrent_rule, never_folded},
          {"LSTM", recurrent_rule, never_folded},
          {"RNN", recurrent_rule, never_folded}};
}

}  // namespace tg::onnx
