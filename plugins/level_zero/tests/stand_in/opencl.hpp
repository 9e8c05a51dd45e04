// The OpenCL runtime on the CPU that builds and runs the stand-in's kernels.
#pragma once

#include <array>
#include <variant>

#include "ledger.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
struct _cl_program;
struct _cl_kernel;
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace stand_in {

using Extent = std::array<std::size_t, 3>;
using Argument = std::variant<std::uint64_t, std::byte*>;

class HostProgram {
 public:
  /// Throws the runtime's log if it refuses the code, which is SPIR-V or else a `binary()`.
  HostProgram(std::string_view code, bool is_spirv, const std::string& entry, bool divides_exactly);

  std::string binary() const;
  void run(std::span<const Argument> arguments, const Extent& groups,
           const Extent& group_size) const;

 private:
  std::shared_ptr<_cl_program> program_;
  std::shared_ptr<_cl_kernel> kernel_;
};

}  // namespace stand_in
