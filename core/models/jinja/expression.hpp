// What stands within one tag.
#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "jinja/values.hpp"

namespace tg::models::jinja {

/// The variables of the template, and then of each loop that is open.
struct Scopes : std::vector<std::map<std::string, Value>> {
  /// Null if there is none.
  Value* find(const std::string& name);
  /// Counts one step of rendering, which has made so many bytes, against `work_left`.
  void spend(std::size_t bytes);

  std::uint64_t work_left = 0;
};

using Expression = std::function<Value(Scopes&)>;

class Tag {
 public:
  /// Takes the tag's words off the front of the text, up to and with `closer`.
  Tag(std::string_view& text, std::string_view closer);

  /// The sign before the closer: '-', '+' or 0.
  char trimming() const { return trimming_; }
  std::string next();
  bool accept(std::string_view word);
  void expect(std::string_view word);
  void expect_end() { expect(""); }
  Expression expression();
  /// One with no `if` of its own, which a loop's may follow.
  Expression operand() { return binary(0); }

 private:
  Expression binary(std::size_t level);
  Expression primary();
  Expression suffixed(Expression subject);
  Expression subscript(Expression subject);
  /// A function has no subject.
  Expression calling(const std::string& name, Expression subject);

  /// A string keeps its opening quote.
  std::vector<std::string> words_;
  std::size_t position_ = 0;
  int depth_ = 0;
  char trimming_ = 0;
};

}  // namespace tg::models::jinja
