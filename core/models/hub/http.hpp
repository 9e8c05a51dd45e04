// Requests to the hub, through libcurl. The token goes to no other host.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "hub/environment.hpp"

namespace tg::models {

struct HttpAnswer {
  /// 0 if the server was not reached, or the transfer broke off.
  long status = 0;
  /// For people, unless the status is 200.
  std::string failure;
  /// With names in lower case.
  std::map<std::string, std::string> headers;

  std::string header(const std::string& name, const std::string& fallback = "") const {
    return headers.contains(name) ? headers.at(name) : fallback;
  }
};

/// It follows only the hub's redirects to itself, since the answer that it wants is the hub's.
HttpAnswer http_head(std::string url, const HubEnvironment& environment);
/// `take` gets the body of a successful answer in pieces, and may throw.
HttpAnswer http_get(const std::string& url, const HubEnvironment& environment,
                    const std::function<void(std::string_view)>& take);
/// Percent-encodes all but letters, digits, "-._~" and what `kept` has.
std::string escaped(std::string_view text, std::string_view kept = "");

}  // namespace tg::models
