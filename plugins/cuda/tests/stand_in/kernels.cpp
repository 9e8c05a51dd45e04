// Modules, launches and graphs.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "state.hpp"

struct CUfunc_st : stand_in::Counted {
  ptx::Kernel kernel;
  unsigned shared_limit = 48 << 10;
};

struct CUmod_st : stand_in::Counted {
  CUfunction function = nullptr;
};

struct CUgraphNode_st : stand_in::Node {};
struct CUgraph_st : stand_in::Graph<CUgraphNode_st> {};
struct CUgraphExec_st : stand_in::Executable<CUgraph_st> {};

namespace stand_in {
namespace {

void run_kernel(CUfunction function, const ptx::Launch& launch) {
  if (is_gathering()) return;
  if (controls().kernels_fail) throw Status{CUDA_ERROR_LAUNCH_FAILED};
  Memory& memory = current().memory;
  const ptx::Kernel& kernel = find(function)->kernel;
  try {
    ptx::run(kernel, launch, [&](ptx::Word address) {
      const Region region = memory.region_at(address);
      return ptx::Region{region.base, region.bytes};
    });
  } catch (const ptx::Error& error) {
    require(false, kernel.name + ", " + error.what());
  }
}

/// Checks a launch and copies its arguments.
Work kernel_launch(const CUDA_KERNEL_NODE_PARAMS& node) {
  const ptx::Kernel& kernel = find(node.func)->kernel;
  ptx::Launch launch{{node.gridDimX, node.gridDimY, node.gridDimZ},
                     {node.blockDimX, node.blockDimY, node.blockDimZ},
                     node.sharedMemBytes,
                     std::vector<ptx::Word>(kernel.parameters)};
  constexpr ptx::Extent largest_grid{INT32_MAX, 65535, 65535}, largest_block{1024, 1024, 64};
  for (int axis = 0; axis < 3; ++axis) {
    require(launch.grid[axis] > 0 && launch.grid[axis] <= largest_grid[axis] &&
                launch.block[axis] > 0 && launch.block[axis] <= largest_block[axis],
            "the grid and the block are within the limits");
  }
  const int threads = static_cast<int>(node.blockDimX * node.blockDimY * node.blockDimZ);
  require(threads <= std::min<int>(kernel.most_threads, controls().most_threads) &&
              kernel.required_block.value_or(launch.block) == launch.block,
          "the block is one that the kernel allows");
  controls().largest_block = std::max(controls().largest_block, threads);
  require(node.sharedMemBytes <= node.func->shared_limit, "the kernel may have its shared memory");
  require(node.extra == nullptr && node.kern == nullptr && node.ctx == nullptr,
          "the launch has only kernelParams");
  for (std::size_t i = 0; i < kernel.parameters; ++i)
    std::memcpy(&launch.parameters[i], node.kernelParams[i], sizeof(ptx::Word));
  return [function = node.func, launch] { run_kernel(function, launch); };
}

Work copy_of(const CUDA_MEMCPY3D& copy, CUcontext context) {
  require(context == &current(), "a copy names its context");
  require(copy.srcMemoryType == CU_MEMORYTYPE_DEVICE &&
              copy.dstMemoryType == CU_MEMORYTYPE_DEVICE && copy.Height == 1 && copy.Depth == 1 &&
              copy.reserved0 == nullptr && copy.reserved1 == nullptr &&
              (copy.srcY | copy.srcZ | copy.srcLOD | copy.dstY | copy.dstZ | copy.dstLOD) == 0,
          "a copy is one row on the device");
  return device_copy(copy.dstDevice + copy.dstXInBytes, copy.srcDevice + copy.srcXInBytes,
                     copy.WidthInBytes);
}

ptx::Kernel assemble(const char* text, std::span<char> log) try {
  if (controls().compiles_fail) throw ptx::Error("the assembler was told to fail");
  ptx::Kernel kernel = ptx::parse(text);
  gather(kernel.name, ".ptx", text);
  return kernel;
} catch (const ptx::Error& error) {
  std::snprintf(log.data(), log.size(), "%s", error.what());
  throw Status{CUDA_ERROR_INVALID_PTX};
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  return call([&] {
    require(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER &&
                options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            "the options are a log and its size");
    ptx::Kernel kernel =
        assemble(static_cast<const char*>(image),
                 {static_cast<char*>(values[0]), std::bit_cast<std::size_t>(values[1])});
    if (kernel.version > controls().newest_code) throw Status{CUDA_ERROR_UNSUPPORTED_PTX_VERSION};
    require(kernel.capability <= context().capability && kernel.parameters <= 4096 / 8,
            "the kernel suits the device", CUDA_ERROR_INVALID_PTX);
    add(&add(module).function).kernel = std::move(kernel);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call([&] {
    *function = find(module)->function;
    require((*function)->kernel.name == name, "the module has the entry", CUDA_ERROR_NOT_FOUND);
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call([&] {
    context().objects.remove(context().objects.find(module)->function);
    context().objects.remove(module);
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return call([&] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, "the attribute is implemented");
    *value = std::min<int>(find(function)->kernel.most_threads, controls().most_threads);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call([&] {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 &&
                value <= context().shared_bytes,
            "the device has the shared memory");
    find(function)->shared_limit = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return call([&] {
    find(stream)->work.push_back(kernel_launch({function, grid_x, grid_y, grid_z, block_x, block_y,
                                                block_z, shared_bytes, parameters, extra}));
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return call([&] {
    require(flags == 0, "a graph has no flags");
    add(graph);
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                              std::size_t count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  return call([&] {
    *node = find(graph)->append({before, count}, {launch->func, kernel_launch(*launch)});
  });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                              std::size_t count, const CUDA_MEMCPY3D* copy, CUcontext context) {
  return call(
      [&] { *node = find(graph)->append({before, count}, {nullptr, copy_of(*copy, context)}); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  return call([&] {
    require(flags == 0, "a graph has no flags");
    add(executable).instantiate(graph);
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  return call([&] { find(executable)->update(node, {launch->func, kernel_launch(*launch)}); });
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D* copy, CUcontext context) {
  return call([&] { find(executable)->update(node, {nullptr, copy_of(*copy, context)}); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call([&] { find(executable)->launch(*find(stream)); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
