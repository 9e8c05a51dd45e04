// Python's values, and the operators, filters, methods and tests on them.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "hub/fail.hpp"

namespace tg::models::jinja {

using Value = nlohmann::json;
inline Value undefined() { return Value::value_t::discarded; }

constexpr int deepest_nesting = 64;
/// In bytes, of any text or list that a template makes.
constexpr std::size_t longest_value = 16 << 20;

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  fail("the model's chat template {}", fmt::format(format, std::forward<Args>(args)...));
}

struct Arguments {
  std::vector<Value> listed;
  Value named = Value::object();
};

/// About the bytes that it takes. One that nests too deeply is refused.
std::size_t size_of(const Value& value, int depth = 0);
bool is_true(const Value& value);
std::string text_of(const Value& value);
/// What a loop goes through.
Value items_of(const Value& value);
/// Undefined if there is none.
Value item_at(const Value& value, const Value& key);
/// An absent bound is null.
Value slice(const Value& value, const Value& start, const Value& stop, const Value& step);
Value combine(const std::string& sign, const Value& a, const Value& b);
bool passes(const std::string& test, const Value& value);
/// A function; or a filter or method, whose subject is the first argument.
Value call(const std::string& name, const Arguments& arguments);

}  // namespace tg::models::jinja
