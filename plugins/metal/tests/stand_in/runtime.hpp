// A stand-in for the Objective-C runtime. It counts references, and reports a message to a dead
// object, an unknown selector and an autorelease with no pool.
#pragma once

#include <functional>
#include <type_traits>

#include "ledger.hpp"

namespace stand_in {

struct Object;

/// Methods by selector.
struct Class {
  std::map<std::string, void*, std::less<>> methods;
};

/// An `id` points to one. It outlives its object, so that a late message is noticed.
struct Shell {
  const Class* type;
  std::shared_ptr<Object> object;
  int references = 1;
};
using Id = Shell*;

/// Objects that use one another share it, as if they had retained it.
struct Object : Counted {};

/// Each kind of object has a `static const Class& type()`. The caller owns the result.
Id new_shell(const Class& type, std::shared_ptr<Object> object);
template <typename Kind>
Id owned(std::shared_ptr<Kind> object) {
  return new_shell(Kind::type(), std::move(object));
}
Id autoreleased(Id shell);
void release(Id shell);

/// It is a misuse unless the object is alive and of this kind.
template <typename Kind>
std::shared_ptr<Kind> as(Id shell) {
  auto object = shell != nullptr ? std::dynamic_pointer_cast<Kind>(shell->object) : nullptr;
  require(object != nullptr, "an object is alive, and of the right class");
  return object;
}

template <auto Member>
struct Method;

/// After a misuse, the result is zero.
template <typename Kind, typename Result, typename... Args, Result (Kind::*Member)(Args...)>
struct Method<Member> {
  static Result call(Id self, const void* /*selector*/, Args... args) {
    const auto send = [&] { return (*as<Kind>(self).*Member)(args...); };
    if constexpr (std::is_void_v<Result>) {
      run_call(send);
    } else {
      Result result{};
      run_call([&] { result = send(); });
      return result;
    }
  }
};

template <auto Member>
void* const method = reinterpret_cast<void*>(&Method<Member>::call);

/// With NSObject's methods added. It is never destroyed.
const Class& new_class(decltype(Class::methods) methods);

/// Both are autoreleased.
Id new_string(const std::string& text);
Id new_error(const std::string& description);
/// It takes over the items' references, and the caller owns it.
Id new_array(std::vector<Id> items);
std::string text_of(Id string);

/// For `alloc` on the class MTLCompileOptions.
Id new_compile_options();

}  // namespace stand_in
