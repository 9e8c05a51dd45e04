#pragma once

// ONNX models, in and out. Link tg::onnx.

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tg/module.hpp"
#include "tg/tracing.hpp"

#if !defined(_WIN32)
#define TG_ONNX_API TG_API
#elif defined(TG_BUILDING_ONNX)
#define TG_ONNX_API __declspec(dllexport)
#else
#define TG_ONNX_API __declspec(dllimport)
#endif

namespace tg::onnx {

/// The model may be valid, but needs operators or types that tg lacks.
class TG_ONNX_API Unsupported : public Error {
 public:
  explicit Unsupported(std::vector<std::string> missing);
  /// Each once, such as "com.example::Blur" or "the type float8e5m2".
  const std::vector<std::string>& missing() const { return *missing_; }

 private:
  std::shared_ptr<const std::vector<std::string>> missing_;
};

/// A fixed size, or else one that varies and may have a name.
struct Dimension {
  std::optional<std::int64_t> size;
  std::string name;
};

/// An input or an output, as far as the model declares it.
struct TG_ONNX_API ValueInfo {
  std::string name;
  std::optional<DType> dtype;
  std::optional<std::vector<Dimension>> shape;

  /// Such as "float32[batch, 3, ?]".
  std::string type_text() const;
};

struct ModelOptions {
  /// Where the weights go and the model runs. Unset means the default device.
  std::optional<Device> device;
  /// Makes the weights `parameters()` that require gradients. Nothing is then folded into them.
  bool trainable = false;
  /// Where external data is. It defaults to the file's folder, and to none for a model in memory.
  std::string data_folder;
  /// A Loop that goes on for longer is an Error.
  std::int64_t max_loop_iterations = 100'000;
};

/// A handle to a loaded model. Its copies share the weights and kernels, and threads may run it.
class TG_ONNX_API Model {
 public:
  /// Throws Unsupported, with all that is missing, or an Error that says what is wrong.
  explicit Model(const std::string& path, const ModelOptions& options = {});
  static Model from_bytes(std::span<const std::byte> bytes, const ModelOptions& options = {});

  const std::vector<ValueInfo>& inputs() const;
  const std::vector<ValueInfo>& outputs() const;
  /// The version of each domain's operators. The default domain is "".
  const std::map<std::string, std::int64_t>& opsets() const;
  const std::map<std::string, std::string>& metadata() const;
  /// How many nodes of each operator there are, with functions written out.
  const std::map<std::string, std::int64_t>& operator_counts() const;
  Device device() const;

  /// Every output, from every input. Inputs on another device are copied to the model's.
  std::map<std::string, Tensor> run(const std::map<std::string, Tensor>& inputs) const;
  /// The same, in the order of `inputs()` and `outputs()`.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;

  // These need `trainable`. The names are those of the file's initializers.
  const nn::NamedTensors& named_parameters() const;
  std::vector<Tensor> parameters() const;
  nn::StateDict state_dict() const;
  void load_state_dict(const nn::StateDict& state, bool strict = true) const;

 private:
  class TG_LOCAL State;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

struct ExportOptions {
  /// They default to "input" and "output", or for several to "input_0" and so on.
  std::vector<std::string> input_names, output_names;
  /// Puts the weights in a second file, named as the first with ".data" added. A model of 2 GiB or
  /// more needs that.
  bool external_data = false;
};

/// Writes what `tracing::graph_of` finds as a model of opset 18. Only the shapes and dtypes of
/// `inputs` matter, and their symbolic sizes become named dimensions.
TG_ONNX_API void export_function(const tracing::Function& function,
                                 const std::vector<Tensor>& inputs, const std::string& path,
                                 const ExportOptions& options = {});

/// The same for a module or a function of one tensor, which returns one or a vector of them.
template <typename Module>
void export_module(Module&& module, const Tensor& input, const std::string& path,
                   const ExportOptions& options = {}) {
  const auto function = [&](const std::vector<Tensor>& inputs) {
    if constexpr (requires { module.forward(input); }) {
      return std::vector<Tensor>{module.forward(inputs[0])};
    } else {
      return std::vector<Tensor>{module(inputs[0])};
    }
  };
  export_function(function, {input}, path, options);
}

/// A .pb file that holds one TensorProto, on `device` or the default one.
TG_ONNX_API Tensor load_tensor(const std::string& path, std::optional<Device> device = {});

}  // namespace tg::onnx
