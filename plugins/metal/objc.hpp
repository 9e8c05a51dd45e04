// Objective-C's runtime, opened when it is first needed, so that plain C++ can send messages.
#pragma once

#include <memory>
#include <string>

namespace tg::metal {

struct Opaque;
using Id = Opaque*;
using Selector = const void*;
/// It releases the object.
using Strong = std::shared_ptr<Opaque>;

Selector selector_named(const char* name);
Id class_named(const char* name);
/// The function that handles the message. Throws if there is no receiver.
void* implementation(Id receiver, Selector selector);

/// A selector with its exact signature, without which arm64 passes arguments wrongly.
template <typename Function>
struct Message;

template <typename Result, typename... Args>
struct Message<Result(Args...)> {
  const char* name;

  Result operator()(Id receiver, Args... args) const {
    const Selector selector = selector_named(name);
    return reinterpret_cast<Result (*)(Id, Selector, Args...)>(implementation(receiver, selector))(
        receiver, selector, args...);
  }
  Result operator()(const Strong& receiver, Args... args) const {
    return (*this)(receiver.get(), args...);
  }
};

/// For the result of a method whose name starts with new, alloc or copy. It may be null.
Strong adopt(Id owned);
/// For any other result.
Strong retain(Id borrowed);

/// Objects that nobody owns die at the end of its scope. Each call into Metal needs one.
class AutoreleasePool {
 public:
  AutoreleasePool();
  AutoreleasePool(const AutoreleasePool&) = delete;
  AutoreleasePool& operator=(const AutoreleasePool&) = delete;
  ~AutoreleasePool();

 private:
  void* token_;
};

/// An NSArray of MTLDevice. Throws TG_NO_DEVICE where there is no Metal.
Strong all_devices();

Id to_string_object(const std::string& text);
std::string from_string_object(Id string);
/// Of an NSError, which may be null.
std::string description_of(Id error);

}  // namespace tg::metal
