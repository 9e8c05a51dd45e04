// What each plugin that takes a user's own source is tested with.
#pragma once

#include "catch.hpp"
#include "tg/tg.hpp"

namespace tg::test {

/// The source's `offset` stores x[i] + n in y[i], for its arrays of 3 floats and its scalar n. It
/// runs as one group.
inline void check_native_kernel(const char* dev, const char* language, const std::string& source,
                                std::uint32_t threads = 1) {
  const auto run = [&](const std::string& text) {
    const auto launch = [=](const OperatorCall&) {
      return NativeKernel::Launch{.group = {threads, 1, 1}, .scalars = {7}};
    };
    unregister_operator("offset");
    register_operator(
        {.name = "offset",
         .definition = [](const OperatorCall& call) { return call.inputs; },
         .kernels = {{"unheard of", "offset", "", launch}, {language, "offset", text, launch}}});
    return call_operator("offset", {-tensor({1.0, 2.0, 3.0}, Device(dev))})[0].to_vector<float>();
  };
  CHECK(run(source) == std::vector<float>{6, 5, 4});
  CHECK_THROWS_WITH(run(source + "\nmisspelt x;"), ContainsSubstring("misspelt"));
}

}  // namespace tg::test
