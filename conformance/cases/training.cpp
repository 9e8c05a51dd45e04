// A convnet's first loss and gradient against another device's, and then a few steps.
#include <algorithm>
#include <cmath>
#include <random>

#include "choices.hpp"
#include "tg/tg.hpp"
#include "through_core.hpp"

namespace tg::conformance {
namespace {

/// The net of tg-mnist, or one with each of its kinds of layer once.
nn::Sequential new_convnet(bool small) {
  const auto relu = [] { return Chooser(ChooserImpl::Kind::Relu); };
  const auto pool = [] { return Chooser(ChooserImpl::Kind::MaxPool); };
  if (small) {
    return nn::Sequential(nn::Conv2d(1, 8, 5), relu(), nn::BatchNorm2d(8), pool(), nn::Flatten(),
                          nn::Linear(8 * 12 * 12, 10));
  }
  return nn::Sequential(nn::Conv2d(1, 32, 5), relu(), nn::Conv2d(32, 32, 5), relu(),
                        nn::BatchNorm2d(32), pool(), nn::Conv2d(32, 64, 3), relu(),
                        nn::Conv2d(64, 64, 3), relu(), nn::BatchNorm2d(64), pool(), nn::Flatten(),
                        nn::Linear(576, 10));
}

/// A net and a batch that are the same on every device.
class Trainee {
 public:
  /// They are drawn on REF, so that the device compiles nothing for them.
  Trainee(Device device, bool small, std::int64_t batch_size) : net_(drawn_on_ref(small)) {
    std::mt19937 random(1);
    net_->to(device);
    images_ = tensor(tabulate(batch_size * 28 * 28, [&](std::int64_t) { return random() % 256; }),
                     kFloat32)
                  .view({batch_size, 1, 28, 28})
                  .to(device);
    labels_ = tensor(tabulate(batch_size, [&](std::int64_t) { return random() % 10; }), kInt64)
                  .to(device);
  }

  /// Leaves the gradient in the parameters.
  double loss() {
    const Tensor result = nn::functional::cross_entropy(net_(images_), labels_);
    result.backward();
    std::vector<Tensor> all{result};
    for (const Tensor& parameter : net_->parameters()) all.push_back(parameter.grad());
    realize(all);
    return result.item<double>();
  }

  /// Starts again in float64.
  void widen() {
    net_->zero_grad();
    net_->to(kFloat64);
    images_ = images_.to(kFloat64);
  }

  const nn::Sequential& net() const { return net_; }

  std::vector<ChooserImpl*> choosers() const {
    std::vector<ChooserImpl*> found;
    for (const auto& [name, layer] : net_->named_children()) {
      if (ChooserImpl* chooser = layer->as<Chooser>()) found.push_back(chooser);
    }
    return found;
  }

 private:
  static nn::Sequential drawn_on_ref(bool small) {
    const Device previous = default_device();
    set_default_device("REF");
    manual_seed(0);
    nn::Sequential net = new_convnet(small);
    set_default_device(previous);
    return net;
  }

  nn::Sequential net_;
  Tensor images_;
  Tensor labels_;
};

/// CPU, unless that is what is tested, or there is none.
Device yardstick(const Suite& suite) {
  if (loader::parse_dev(suite.dev).name == "CPU") return "REF";
  try {
    return "CPU";
  } catch (const Error&) {
    return "REF";
  }
}

struct GradientError {
  double relative = 0;
  /// A line for each parameter.
  std::string parts;
};

GradientError compare_gradients(const Trainee& tested, const Trainee& trusted) {
  const std::vector<Tensor> actual = tested.net()->parameters();
  double error = 0;
  double norm = 0;
  std::string parts;
  auto next = actual.begin();
  for (const auto& [name, parameter] : trusted.net()->named_parameters()) {
    const Values a = next++->grad().to_vector<double>();
    const Values e = parameter.grad().to_vector<double>();
    double own_error = 0;
    double own_norm = 0;
    for (std::size_t i = 0; i < e.size(); ++i) {
      own_error += (a.at(i) - e[i]) * (a[i] - e[i]);
      own_norm += e[i] * e[i];
    }
    parts += fmt::format("\n{}: off by {:.3}, with a norm of {:.3}", name, std::sqrt(own_error),
                         std::sqrt(own_norm));
    error += own_error;
    norm += own_norm;
  }
  return {std::sqrt(error / norm), parts};
}

/// Gives the follower its gradient in float64 under the leader's choices, each of which has to be
/// its own or a near tie. The result tells of those.
std::string follow_choices(Trainee& follower, const Trainee& leader, Device device) {
  // Relative to the layer's root mean square. A sum of 2,000 floats may round by about as much.
  constexpr double near_tie = 1e-4;
  const std::vector<ChooserImpl*> layers = follower.choosers();
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i]->follow(*leader.choosers()[i], device);
  follower.widen();
  follower.loss();
  bool are_near = true;
  std::string text;
  for (const ChooserImpl* layer : layers) {
    const auto [count, widest_gap] = layer->tipped();
    are_near = are_near && widest_gap <= near_tie;
    text += fmt::format("\n  {}: {} choices differ, at most {:.2} from a tie", layer->name(), count,
                        widest_gap);
  }
  expect(are_near, "a choice differs from {}'s, and is over {} from a tie{}", device.str(),
         near_tie, text);
  return text;
}

void check_first_step(const Suite& suite, bool small) {
  const bool allows_for_ties = suite.batch > 8;
  const Device other = yardstick(suite);
  Trainee tested(suite.dev, small, suite.batch);
  Trainee trusted(other, small, suite.batch);
  if (allows_for_ties) std::ranges::for_each(tested.choosers(), &ChooserImpl::keep_choices);
  const double actual_loss = tested.loss();
  const double expected_loss = trusted.loss();
  expect(std::abs(actual_loss - expected_loss) <= 1e-4,
         "the first loss is {}, not {}'s {} within 1e-4", actual_loss, other.str(), expected_loss);
  GradientError error = compare_gradients(tested, trusted);
  if (allows_for_ties) {
    fmt::print("the gradient differs from {}'s plain one by {:.3}\n", other.str(), error.relative);
    const std::string ties = follow_choices(trusted, tested, other);
    error = compare_gradients(tested, trusted);
    fmt::print("and by {:.3} when {} takes over the choices, in float64:{}\n", error.relative,
               other.str(), ties);
  }
  expect(error.relative <= 1e-3,
         "the gradient differs from {}'s by {:.3} in relative norm, not 1e-3 at most{}",
         other.str(), error.relative, error.parts);
}

/// Training is chaotic, so all that can be asked is that a batch is learnt.
void check_steps(const Suite& suite) {
  Trainee trainee(suite.dev, true, 8);
  optim::Adam optimizer(trainee.net()->parameters());
  Values losses;
  for (int step = 0; step < 6; ++step) {
    optimizer.zero_grad();
    losses.push_back(trainee.loss());
    optimizer.step();
  }
  expect(losses.back() < losses.front() / 2,
         "five steps of Adam on one batch took the loss from {} only to {}", losses.front(),
         losses.back());
}

}  // namespace

void add_training_cases(Suite& suite) {
  add_through_core(suite, "training/small-net", [&] { check_first_step(suite, true); });
  add_through_core(suite, "training/steps", [&] { check_steps(suite); });
  if (!suite.quick)
    add_through_core(suite, "training/convnet", [&] { check_first_step(suite, false); });
}

}  // namespace tg::conformance
