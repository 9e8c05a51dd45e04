#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tg/device.hpp"
#include "tg/dtype.hpp"

#if !defined(_WIN32)
#define TG_MODELS_API TG_API
#elif defined(TG_BUILDING_MODELS)
#define TG_MODELS_API __declspec(dllexport)
#else
#define TG_MODELS_API __declspec(dllimport)
#endif

namespace tg::models {

/// What each `from_pretrained` takes.
struct LoadOptions {
  /// Unset means the default device.
  std::optional<Device> device;
  /// What a model's matrices are held in: float32, bfloat16, float16 or int8. Unset leaves them as
  /// the file has them, which takes no copy. Activations are float32 in any case.
  std::optional<DType> weights;
  /// A branch, a tag or a commit on the hub.
  std::string revision = "main";
  /// Is told of a download's bytes, with a total of -1 if that is unknown, and may throw to stop
  /// it. Without it, a terminal on stderr shows a bar.
  std::function<void(const std::string& file, std::int64_t done, std::int64_t total)> progress;
};

/// A model's files: a folder, or else a name on the hub such as "distilbert/distilgpt2". Those of
/// the hub come from one commit, through the cache that its own client uses. It is for one thread
/// at a time.
class TG_MODELS_API Repository {
 public:
  explicit Repository(const std::string& name, const LoadOptions& options = {});

  const std::string& name() const { return name_; }
  /// The path of a file such as "config.json", which is downloaded if need be. Nothing if the model
  /// has no such file.
  std::optional<std::string> find(const std::string& file) const;
  /// Likewise, but a missing file is an Error.
  std::string get(const std::string& file) const;

 private:
  class Remote;
  std::string name_;
  /// Null for a folder.
  std::shared_ptr<Remote> remote_;
};

}  // namespace tg::models
