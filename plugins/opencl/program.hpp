#pragma once

#include <string_view>

#include "compiler.hpp"
#include "discovery.hpp"

struct tg_program {
  tg::opencl::Owned<cl_kernel> kernel;
  tg::opencl::Signature signature;
};

namespace tg::opencl {

/// Has the driver build the source. Throws TG_TOO_FEW_RESOURCES if the device could not run it.
tg_program load_program(const Found& found, cl_context context, std::string_view blob);

}  // namespace tg::opencl
