#include "objc.hpp"

#include "api.hpp"
#include "tg/sdk/driver_library.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::metal {
namespace {

#ifdef __APPLE__
constexpr const char* runtime_file = "/usr/lib/libobjc.A.dylib";
constexpr const char* metal_file = "/System/Library/Frameworks/Metal.framework/Metal";
#else
constexpr const char* runtime_file = "libMetal.so";
constexpr const char* metal_file = runtime_file;
#endif

struct Runtime {
  Runtime() {
    constexpr const char* remedy = "Metal needs macOS 14 or later";
    const sdk::DriverLibrary objc(runtime_file, remedy);
    objc.find(register_name, "sel_registerName");
    objc.find(get_class, "objc_getClass");
    objc.find(class_of, "object_getClass");
    objc.find(get_implementation, "class_getMethodImplementation");
    objc.find(push_pool, "objc_autoreleasePoolPush");
    objc.find(pop_pool, "objc_autoreleasePoolPop");
    // Unlike the call for the default device, this one works without CoreGraphics.
    sdk::DriverLibrary(metal_file, remedy).find(copy_all_devices, "MTLCopyAllDevices");
  }

  Selector (*register_name)(const char*) = nullptr;
  Id (*get_class)(const char*) = nullptr;
  Id (*class_of)(Id) = nullptr;
  void* (*get_implementation)(Id, Selector) = nullptr;
  void* (*push_pool)() = nullptr;
  void (*pop_pool)(void*) = nullptr;
  Id (*copy_all_devices)() = nullptr;
};

const Runtime& runtime() {
  sdk::require_no_fork("Metal");
  static const Runtime opened;
  return opened;
}

}  // namespace

Selector selector_named(const char* name) { return runtime().register_name(name); }
Id class_named(const char* name) { return runtime().get_class(name); }

void* implementation(Id receiver, Selector selector) {
  if (receiver == nullptr) throw sdk::Failure(TG_ERROR, "Metal gave nil instead of an object");
  return runtime().get_implementation(runtime().class_of(receiver), selector);
}

Strong adopt(Id owned) {
  if (owned == nullptr) return nullptr;
  return {owned, [](Id dead) {
            if (sdk::is_forked_from_driver()) return;
            const AutoreleasePool pool;
            api::release(dead);
          }};
}

Strong retain(Id borrowed) { return adopt(api::retain(borrowed)); }

AutoreleasePool::AutoreleasePool() : token_(runtime().push_pool()) {}
AutoreleasePool::~AutoreleasePool() { runtime().pop_pool(token_); }

Strong all_devices() { return adopt(runtime().copy_all_devices()); }

Id to_string_object(const std::string& text) {
  Id string = api::string_with(class_named("NSString"), text.c_str(), api::utf8);
  if (string == nullptr) throw sdk::Failure(TG_INVALID_ARGUMENT, "a kernel's text is not UTF-8");
  return string;
}

std::string from_string_object(Id string) { return api::utf8_string(string); }

std::string description_of(Id error) {
  return error == nullptr ? "Metal gave no reason"
                          : from_string_object(api::localized_description(error));
}

}  // namespace tg::metal
