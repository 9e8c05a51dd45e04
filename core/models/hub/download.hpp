#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "hub/environment.hpp"

namespace tg::models {

/// The blob appears only once it has the size and the content that its name stands for: a SHA-256,
/// or git's SHA-1. A size below 0 is unknown.
void download_blob(const std::string& url, const std::filesystem::path& blob, std::int64_t size,
                   const HubEnvironment& environment,
                   const std::function<void(std::int64_t)>& progress);

}  // namespace tg::models
