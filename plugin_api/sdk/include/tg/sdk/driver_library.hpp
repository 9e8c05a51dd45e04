// A vendor's library, opened at run time so that the plugin loads without it.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tg::sdk {

/// A driver's function. Calling it hands its result and its name to `Check`, which throws.
template <auto Check, typename Function>
struct DriverCall;

template <auto Check, typename Result, typename... Args>
struct DriverCall<Check, Result(Args...)> {
  const char* name;
  Result (*unchecked)(Args...) = nullptr;

  void operator()(Args... args) const { Check(unchecked(args...), name); }
};

/// It is never closed, nor looked for in the working directory. Failures are TG_NO_DEVICE, and end
/// with the remedy.
class DriverLibrary {
 public:
  DriverLibrary(std::string file, std::string remedy)
      : DriverLibrary(std::vector{std::move(file)}, std::move(remedy)) {}
  /// Takes one that the process has already, or else the first that loads.
  DriverLibrary(const std::vector<std::string>& files, std::string remedy);

  bool has(const char* name) const;

  template <typename Pointer>
  void find(Pointer& pointer, const char* name) const {
    pointer = reinterpret_cast<Pointer>(address(name));
  }

  template <auto Check, typename Function>
  void find(DriverCall<Check, Function>& call) const {
    find(call.unchecked, call.name);
  }

 private:
  void* address(const char* name) const;

  std::string file_, remedy_;
  void* handle_ = nullptr;
};

/// Whether this process was forked from one that had opened a driver, which does not survive that.
bool is_forked_from_driver();
/// Throws TG_DEVICE_LOST if so.
void require_no_fork(const char* driver);

/// Has the driver's object destroyed with its last owner, unless that is in a forked child.
template <typename Object, typename Call>
std::shared_ptr<Object> own(Object* object, const Call& destroy) {
  return {object, [call = destroy.unchecked](Object* dead) {
            if (!is_forked_from_driver()) call(dead);
          }};
}

/// Makes a call whose first argument takes a new object.
template <auto Check, typename Result, typename Object, typename... Rest>
std::shared_ptr<Object> create(const DriverCall<Check, Result(Object**, Rest...)>& make,
                               const auto& destroy, std::type_identity_t<Rest>... rest) {
  Object* object = nullptr;
  make(&object, rest...);
  return own(object, destroy);
}

}  // namespace tg::sdk
