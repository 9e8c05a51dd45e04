#include "tg/program.hpp"

#include <algorithm>

#include "io/program_file.hpp"
#include "loader/dev_string.hpp"
#include "runtime/ahead.hpp"
#include "runtime/foreign.hpp"
#include "runtime/open_device.hpp"
#include "runtime/realize.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pending.hpp"
#include "tg/creation.hpp"

namespace tg {
namespace {

/// A program's key in the plan cache begins with a word that no graph's or recording's does.
constexpr std::uint64_t program_tag = ~std::uint64_t{1};

/// The plugin has taken each blob. This is what it cannot see there.
void check_limits(const io::ProgramFile& file, const tg_target& target) {
  const auto within = [](std::uint64_t value, std::uint64_t limit) {
    return limit == 0 || value <= limit;
  };
  if (file.target.subgroup_size != 0 && file.target.subgroup_size != target.subgroup_size)
    fail("it needs subgroups of {}, not {}", file.target.subgroup_size, target.subgroup_size);
  if (target.max_loop_iterations != 0 &&
      (file.target.max_loop_iterations == 0 ||
       file.target.max_loop_iterations > target.max_loop_iterations))
    fail("this device ends loops after {} iterations", target.max_loop_iterations);
  for (const lower::Step& step : file.plan.steps) {
    ir::verify(step.kernel, target);
    for (int axis = 0; axis < 3; ++axis) {
      if (!within(step.grid[axis], target.max_grid[axis]))
        fail("the kernel {} has more groups than this device allows", step.kernel.name);
    }
  }
}

/// A node whose buffer begins with the tensor's elements in row-major order. A contiguous tensor
/// that is stored or pinned takes no kernel.
graph::NodeRef dense_elements(const Tensor& tensor, Device device) {
  if (tensor.is_contiguous() && tensor.impl()->cell->pin() != nullptr) {
    if (const ForeignMemory memory = export_memory(tensor);
        memory.device_type == ForeignMemory::host) {
      const auto* start = static_cast<const std::byte*>(memory.handle) + memory.byte_offset;
      return runtime::upload(std::span(start, tensor.numel() * tensor.element_size()),
                             tensor.dtype(), tensor.sym_sizes(), device);
    }
  }
  const bool starts_its_storage = tensor.is_contiguous() && tensor.storage_offset() == 0;
  const Value value{starts_its_storage ? storage_of(tensor) : value_of(tensor), nullptr};
  return runtime::stored_densely(build::copy_to(value, device).node);
}

}  // namespace

class Program::State {
 public:
  State(const std::string& path, Device device)
      : file(io::read_program(path)),
        compiled_for(
            loader::DevString{file.plugin, 0, file.target.renderer, file.target.arch}.str()),
        device(device) {
    try {
      load();
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      fail("cannot run '{}' on {}: it was compiled for {:.80}, and {}", path, device.str(),
           compiled_for, error.what());
    }
  }

  std::vector<Tensor> run(std::vector<graph::NodeRef> values) const {
    values.insert(values.end(), weights_.begin(), weights_.end());
    const std::size_t first_output = values.size();
    for (const Port& port : file.outputs) {
      values.push_back(std::make_shared<const graph::Node>(
          graph::op::Input{}, port.dtype, graph::Shape(port.sizes.begin(), port.sizes.end()),
          device, std::vector<graph::NodeRef>()));
    }
    {
      const auto lock = device.impl().lock();
      executable().run(
          file.parameters,
          [&](int value) -> const runtime::Stored& { return *values[value]->stored; },
          [&](int value, std::shared_ptr<runtime::Stored> stored) {
            stored->strides = graph::row_major(values[value]->shape).strides;
            runtime::publish(*values[value], std::move(stored));
          });
    }
    pending::note_device(device);
    std::vector<Tensor> outputs;
    for (const graph::NodeRef& node : std::span(values).subspan(first_output)) {
      outputs.push_back(
          node->stored ? wrap(node) : zeros(node->shape, TensorOptions(device).dtype(node->dtype)));
    }
    return outputs;
  }

  io::ProgramFile file;
  std::string compiled_for;
  Device device;

 private:
  void load() {
    const runtime::Driver& driver = device.impl().driver;
    if (driver.plugin().name != file.plugin)
      fail("this device is of the plugin {}", driver.plugin().name);
    if (driver.plugin().version != file.plugin_version) recompile();
    {
      const auto lock = device.impl().lock();
      executable();
    }
    check_limits(file, driver.info().target);
    for (const std::string_view bytes : file.weights) {
      const graph::NodeRef model = build::constant(0, kUInt8, {std::ssize(bytes)}, device).node;
      const graph::NodeRef mapped = runtime::import_buffer(
          {.handle = const_cast<char*>(bytes.data()), .immutable = true, .owner = file.owner},
          *model);
      weights_.push_back(
          mapped ? mapped
                 : runtime::upload(std::as_bytes(std::span(bytes)), kUInt8, model->shape, device));
    }
  }

  /// Another version of the plugin may read its blobs differently. One that has no compiler may
  /// not.
  void recompile() try {
    runtime::Compiler compiler = device.impl().driver.compiler();
    compiler.target = file.target;
    for (const lower::Step& step : file.plan.steps) ir::verify(step.kernel, file.target);
    recompiled_ = runtime::compile_all(file.plan.steps, compiler, false);
    for (std::size_t i = 0; i < recompiled_.size(); ++i) {
      const auto& [blob, source, assembly, claim] = recompiled_[i];
      file.blobs[i] = blob;
      lower::Step& step = file.plan.steps[i];
      if (step.kernel.form != TG_KERNEL_STRUCTURED) continue;
      step.grid = std::to_array(claim.grid);
      step.workspace_bytes = claim.workspace_bytes;
    }
  } catch (const runtime::NoCompiler&) {  // NOLINT(bugprone-empty-catch)
  }

  /// It needs the device's lock.
  runtime::Executable& executable() const {
    runtime::OpenDevice& open = device.impl();
    const runtime::Key key{program_tag, file.checksum.high, file.checksum.low};
    if (runtime::Executable* known = open.plans.find(key, true)) return *known;
    std::vector<runtime::ProgramRef> programs;
    for (const lower::Step& step : file.plan.steps)
      programs.push_back(open.programs.adopt(step, file.blobs[programs.size()]));
    open.plans.insert(key, true,
                      std::make_unique<runtime::Executable>(open, file.plan, std::move(programs)));
    return *open.plans.find(key, true);
  }

  std::vector<runtime::Compiled> recompiled_;
  std::vector<graph::NodeRef> weights_;
};

Program::Program(const std::string& path, std::optional<Device> device)
    : state_(std::make_shared<const State>(path, device ? *device : default_device())) {}

const std::vector<Program::Port>& Program::inputs() const { return state_->file.inputs; }
const std::vector<Program::Port>& Program::outputs() const { return state_->file.outputs; }
const std::string& Program::compiled_for() const { return state_->compiled_for; }
Device Program::device() const { return state_->device; }

std::vector<Tensor> Program::operator()(const std::vector<Tensor>& inputs) const {
  if (capture_observer) capture_observer->on_unrepeatable("a run of a saved program");
  const std::vector<Port>& ports = this->inputs();
  if (inputs.size() != ports.size())
    fail("the program takes {} inputs, but got {}", ports.size(), inputs.size());
  std::vector<graph::NodeRef> values;
  for (const Port& port : ports) {
    const Tensor& input = inputs[values.size()];
    if (input.dtype() != port.dtype || input.sizes() != port.sizes ||
        std::ranges::any_of(input.sym_sizes(), &SymInt::is_symbolic)) {
      fail("the program's input '{}' must be {} of {}, but is {} of {}", port.name,
           to_string(port.dtype), list_text(port.sizes), to_string(input.dtype()),
           shape_text(input));
    }
    values.push_back(input.numel() > 0
                         ? dense_elements(input, device())
                         : runtime::upload({}, port.dtype, input.sym_sizes(), device()));
  }
  return state_->run(std::move(values));
}

std::map<std::string, Tensor> Program::run(const std::map<std::string, Tensor>& inputs) const {
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(this->inputs(), name, &Port::name) == 0)
      fail("the program has no input '{}'", name);
  }
  std::vector<Tensor> in_order;
  for (const Port& port : this->inputs()) {
    if (!inputs.contains(port.name)) fail("the program's input '{}' is missing", port.name);
    in_order.push_back(inputs.at(port.name));
  }
  std::map<std::string, Tensor> named;
  for (Tensor& output : (*this)(in_order))
    named.emplace(outputs().at(named.size()).name, std::move(output));
  return named;
}

}  // namespace tg
