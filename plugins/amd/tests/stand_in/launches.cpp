// Modules, launches and graphs.
#include <algorithm>
#include <utility>

#include "kernel.hpp"
#include "state.hpp"

/// A module's handle serves for its one function too.
struct ihipModule_t : stand_in::Counted {
  stand_in::CodeObject code;
  /// Made when it first runs.
  std::optional<stand_in::HostKernel> kernel;
};

struct hipGraphNode : stand_in::Node {};
struct ihipGraph : stand_in::Graph<hipGraphNode> {};
struct hipGraphExec : stand_in::Executable<ihipGraph> {};

namespace stand_in {
namespace {

std::shared_ptr<ihipModule_t> module_of(void* function) {
  return find(static_cast<hipModule_t>(function));
}

void run_kernel(void* function, const Dispatch& dispatch) {
  if (is_gathering()) return;
  if (controls().kernels_fail) throw Status{hipErrorLaunchFailure};
  ihipModule_t& module = *module_of(function);
  if (!module.kernel) module.kernel.emplace(module.code);
  run(module.code, *module.kernel, dispatch, current().memory);
}

/// Holds a launch against the kernel's metadata, and copies its arguments.
Node kernel_node(const hipKernelNodeParams& launch) {
  const CodeObject& code = module_of(launch.func)->code;
  const Extent block{launch.blockDim.x, launch.blockDim.y, launch.blockDim.z};
  Dispatch dispatch{{launch.gridDim.x, launch.gridDim.y, launch.gridDim.z},
                    std::vector<std::uint64_t>(code.is_address.size())};
  require(block == code.group_size && launch.sharedMemBytes == 0,
          "the group is the one that the kernel was compiled for");
  const int threads = static_cast<int>(block[0] * block[1] * block[2]);
  require(threads <= controls().most_threads, "the kernel may have so many threads");
  controls().largest_block = std::max(controls().largest_block, threads);
  for (int axis = 0; axis < 3; ++axis) {
    require(
        dispatch.grid[axis] > 0 && std::uint64_t{dispatch.grid[axis]} * block[axis] <= UINT32_MAX,
        "a grid's threads are counted in 32 bits");
  }
  void** extra = launch.extra;
  require(launch.kernelParams == nullptr && extra != nullptr &&
              extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
              extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END,
          "the arguments come as one block");
  const std::size_t bytes = *static_cast<std::size_t*>(extra[3]);
  require(bytes == 8 * dispatch.words.size() && bytes <= 4096, "the block is the kernel's segment");
  std::copy_n(static_cast<std::uint64_t*>(extra[1]), dispatch.words.size(), dispatch.words.begin());
  return {launch.func, [function = launch.func, dispatch] { run_kernel(function, dispatch); }};
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return call([&] {
    CodeObject code = CodeObject::read(image);
    if (controls().compiles_fail || code.version > controls().newest_code)
      throw Status{hipErrorNoBinaryForGpu};
    const Card& card = current_card();
    require(card.arch.substr(0, card.arch.find(':')) == code.arch &&
                code.wave_size == (code.arch.starts_with("gfx9") ? 64 : 32) &&
                std::cmp_less_equal(code.shared_bytes, card.shared_bytes),
            "the code object suits the device", hipErrorNoBinaryForGpu);
    add(module).code = std::move(code);
  });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return call([&] {
    require(find(module)->code.name == name, "the module has the entry", hipErrorNotFound);
    *function = reinterpret_cast<hipFunction_t>(module);
  });
}

hipError_t hipModuleUnload(hipModule_t module) { return destroy(module); }

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute,
                               hipFunction_t function) {
  return call([&] {
    require(attribute == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, "the attribute is implemented");
    const auto [x, y, z] = module_of(function)->code.group_size;
    *value = std::min(static_cast<int>(x * y * z), controls().most_threads);
  });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void** parameters, void** extra) {
  return call([&] {
    find(stream)->work.push_back(kernel_node({{block_x, block_y, block_z},
                                              extra,
                                              function,
                                              {grid_x, grid_y, grid_z},
                                              parameters,
                                              shared_bytes})
                                     .work);
  });
}

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  return call([&] {
    require(flags == 0, "a graph has no flags");
    add(graph);
  });
}

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* before, std::size_t count,
                                 const hipKernelNodeParams* launch) {
  return call([&] { *node = find(graph)->append({before, count}, kernel_node(*launch)); });
}

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* before, std::size_t count, void* to,
                                   const void* from, std::size_t bytes, hipMemcpyKind kind) {
  return call([&] {
    *node = find(graph)->append({before, count}, {nullptr, copy_of(to, from, bytes, kind)});
  });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph,
                               hipGraphNode_t* /*failed*/, char* /*log*/, std::size_t /*size*/) {
  return call([&] { add(executable).instantiate(graph); });
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams* launch) {
  return call([&] { find(executable)->update(node, kernel_node(*launch)); });
}

hipError_t hipGraphExecMemcpyNodeSetParams1D(hipGraphExec_t executable, hipGraphNode_t node,
                                             void* to, const void* from, std::size_t bytes,
                                             hipMemcpyKind kind) {
  return call([&] { find(executable)->update(node, {nullptr, copy_of(to, from, bytes, kind)}); });
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  return call([&] { find(executable)->launch(*find(stream)); });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) { return destroy(executable); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return destroy(graph); }
