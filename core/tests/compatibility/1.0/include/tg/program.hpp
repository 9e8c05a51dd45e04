// Programs that are compiled ahead of time, and run where there is no compiler.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {

struct ProgramOptions {
  /// A DEV string, or empty for the default device. With an ARCH, most plugins need no hardware.
  std::string dev;
  /// Where these are empty, the names are input0, input1, ... and output0, output1, ...
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
};

/// Writes a function's kernels, their order and the weights that it captures as one file.
///
/// The function is called once, on stand-ins with the shapes and dtypes of `inputs`, which no run
/// can change. It may not read on the host, draw random numbers or write to what it captures.
TG_API void save_program(
    const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
    const std::vector<Tensor>& inputs, const std::string& path, const ProgramOptions& options = {});

/// Whether the file begins as those of `save_program` do.
TG_API bool is_program(const std::string& path);

/// A handle to a loaded program. Its copies share the weights, and threads may run it.
class TG_API Program {
 public:
  struct Port {
    std::string name;
    DType dtype{};
    std::vector<std::int64_t> sizes;
  };

  /// Loads onto `device` or the default one, or throws with the reason that the program cannot run
  /// there. The file holds machine code: trust it as you would a library.
  explicit Program(const std::string& path, std::optional<Device> device = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// The DEV string that it was compiled for, with the whole ARCH.
  const std::string& compiled_for() const;
  Device device() const;

  /// Submits the work. An input is copied to the program's device if it is not there. Nothing is
  /// compiled, unless an input is lazy or not contiguous. The results have no gradient.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;
  std::map<std::string, Tensor> run(const std::map<std::string, Tensor>& inputs) const;

 private:
  class State;
  std::shared_ptr<const State> state_;
};

}  // namespace tg
