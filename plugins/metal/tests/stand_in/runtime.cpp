// The runtime, and what Metal needs of Foundation.
#include "runtime.hpp"

#include <mutex>
#include <set>

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
const char* sel_registerName(const char* name);
stand_in::Id objc_getClass(const char* name);
const stand_in::Class* object_getClass(stand_in::Id object);
void* class_getMethodImplementation(const stand_in::Class* type, const char* selector);
void* objc_autoreleasePoolPush();
void objc_autoreleasePoolPop(void* pool);
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

namespace stand_in {

const Vendor vendor{"Metal", 1, 1, 2, 3, 4};

namespace {

struct Pool {
  Pool* outer;
  std::vector<Id> objects;
};
thread_local Pool* innermost_pool = nullptr;

Id retain_method(Id self, const void* /*selector*/) {
  run_call([&] {
    as<Object>(self);
    ++self->references;
  });
  return self;
}

void release_method(Id self, const void* /*selector*/) {
  run_call([&] { release(self); });
}

bool responds_method(Id self, const void* /*selector*/, const char* other) {
  return self->type->methods.contains(other);
}

Id unknown_method(Id /*self*/, const char* selector) {
  run_call([&] { require(false, std::string("an object has the method ") + selector); });
  return nullptr;
}

struct String : Object {
  explicit String(std::string utf8) : text(std::move(utf8)) {}
  const char* utf8() { return text.c_str(); }
  static const Class& type() {
    static const Class& own = new_class({{"UTF8String", method<&String::utf8>}});
    return own;
  }

  std::string text;
};

struct Error : Object {
  explicit Error(std::string cause) : text(std::move(cause)) {}
  Id description() { return new_string(text); }
  static const Class& type() {
    static const Class& own = new_class({{"localizedDescription", method<&Error::description>}});
    return own;
  }

  std::string text;
};

struct Array : Object {
  explicit Array(std::vector<Id> objects) : items(std::move(objects)) {}
  ~Array() override {
    for (Id item : items) release(item);
  }
  unsigned long count() { return items.size(); }
  Id at(unsigned long index) {
    require(index < items.size(), "an index lies within its array");
    return items[index];
  }
  static const Class& type() {
    static const Class& own =
        new_class({{"count", method<&Array::count>}, {"objectAtIndex:", method<&Array::at>}});
    return own;
  }

  std::vector<Id> items;
};

Id string_method(Id /*self*/, const void* /*selector*/, const char* text, unsigned long encoding) {
  Id string = nullptr;
  run_call([&] {
    require(encoding == 4, "a string is UTF-8");
    string = new_string(text);
  });
  return string;
}

Id alloc_options_method(Id /*self*/, const void* /*selector*/) {
  Id options = nullptr;
  run_call([&] { options = new_compile_options(); });
  return options;
}

}  // namespace

const Class& new_class(decltype(Class::methods) methods) {
  methods.insert({{"retain", reinterpret_cast<void*>(retain_method)},
                  {"release", reinterpret_cast<void*>(release_method)},
                  {"respondsToSelector:", reinterpret_cast<void*>(responds_method)}});
  return *new Class{std::move(methods)};
}

Id new_shell(const Class& type, std::shared_ptr<Object> object) {
  static auto& shells = *new std::deque<Shell>;
  return &shells.emplace_back(Shell{&type, std::move(object)});
}

Id autoreleased(Id shell) {
  require(innermost_pool != nullptr, "the thread has an autorelease pool");
  innermost_pool->objects.push_back(shell);
  return shell;
}

void release(Id shell) {
  as<Object>(shell);
  if (--shell->references == 0) shell->object.reset();
}

Id new_string(const std::string& text) {
  return autoreleased(owned(std::make_shared<String>(text)));
}
Id new_error(const std::string& description) {
  return autoreleased(owned(std::make_shared<Error>(description)));
}
Id new_array(std::vector<Id> items) { return owned(std::make_shared<Array>(std::move(items))); }
std::string text_of(Id string) { return as<String>(string)->text; }

}  // namespace stand_in

// NOLINTBEGIN(readability-identifier-naming)
const char* sel_registerName(const char* name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string, std::less<>>;
  const std::scoped_lock lock(mutex);
  const auto known = names.find(name);
  return (known != names.end() ? known : names.emplace(name).first)->c_str();
}

stand_in::Id objc_getClass(const char* name) {
  using namespace stand_in;
  const auto with = [](const char* selector, auto* function) {
    return new Shell{new Class{{{selector, reinterpret_cast<void*>(function)}}}};
  };
  static const auto& classes = *new std::map<std::string, Id>{
      {"NSString", with("stringWithCString:encoding:", string_method)},
      {"MTLCompileOptions", with("alloc", alloc_options_method)}};
  return classes.contains(name) ? classes.at(name) : nullptr;
}

const stand_in::Class* object_getClass(stand_in::Id object) { return object->type; }

void* class_getMethodImplementation(const stand_in::Class* type, const char* selector) {
  const auto found = type->methods.find(selector);
  return found != type->methods.end() ? found->second
                                      : reinterpret_cast<void*>(stand_in::unknown_method);
}

void* objc_autoreleasePoolPush() {
  return stand_in::innermost_pool = new stand_in::Pool{stand_in::innermost_pool};
}

void objc_autoreleasePoolPop(void* pool) {
  using namespace stand_in;
  run_call([&] {
    require(pool == innermost_pool, "the innermost pool is popped first");
    const std::unique_ptr<Pool> popped(innermost_pool);
    innermost_pool = popped->outer;
    for (Id object : popped->objects) release(object);
  });
}
// NOLINTEND(readability-identifier-naming)
