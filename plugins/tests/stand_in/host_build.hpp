// Builds a kernel's source for the host, for a stand-in whose vendor's compiler cannot be had.
#pragma once

#include <string>
#include <vector>

namespace stand_in {

/// A shared object, from C++ that includes only the headers in the folder `headers`. What it leaves
/// undefined comes from the library that calls this. Results are kept in the build tree. Throws
/// with clang's messages.
std::string build_for_host(const std::string& source, const std::string& headers,
                           const std::vector<std::string>& options);

}  // namespace stand_in
