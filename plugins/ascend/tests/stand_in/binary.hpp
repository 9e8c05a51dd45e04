#pragma once

#include <string>

namespace model {

/// The stand-in's binary for a kind of core, such as "dav-c220": that name and a line feed, then a
/// shared object for the host. Throws with the compiler's messages.
__attribute__((visibility("default"))) std::string build_binary(const std::string& source,
                                                                const std::string& core);

}  // namespace model
