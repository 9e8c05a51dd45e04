#include "jinja/expression.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace tg::models::jinja {
namespace {

/// Evaluation recurses on a chain of operators.
constexpr std::size_t most_words_in_a_tag = 1000;
constexpr std::string_view name_characters =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// From the loosest to the tightest. The empty level is that of `not`.
constexpr std::array<std::array<std::string_view, 8>, 7> operator_levels{
    {{"or"},
     {"and"},
     {},
     {"==", "!=", "<", "<=", ">", ">=", "in", "not"},
     {"+", "-"},
     {"~"},
     {"*", "//", "%"}}};

std::string take_string(std::string_view& text) {
  std::string word = "'";
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0]) {
      text.remove_prefix(at + 1);
      return word;
    }
    if (text[at] != '\\' || at + 1 == text.size()) {
      word += text[at];
    } else if (const auto which = std::string_view("nrt\\'\"").find(text[++at]);
               which != std::string_view::npos) {
      word += "\n\r\t\\'\""[which];
    } else {
      refuse("has the escape \\{}, which tg does not support", text[at]);
    }
  }
  refuse("has a string with no end");
}

Expression fixed(Value value) {
  return [value = std::move(value)](Scopes& /*scopes*/) { return value; };
}

Expression negated(Expression inner) {
  return [inner = std::move(inner)](Scopes& scopes) -> Value { return !is_true(inner(scopes)); };
}

Expression metered(Expression inner) {
  return [inner = std::move(inner)](Scopes& scopes) {
    Value value = inner(scopes);
    scopes.spend(size_of(value));
    return value;
  };
}

}  // namespace

void Scopes::spend(std::size_t bytes) {
  constexpr std::size_t cost_of_a_step = 64;
  if (bytes > longest_value) refuse("makes a value of more than {} bytes", longest_value);
  if (bytes + cost_of_a_step > work_left) refuse("does far more work than this conversation needs");
  work_left -= bytes + cost_of_a_step;
}

Value* Scopes::find(const std::string& name) {
  const auto scope =
      std::find_if(rbegin(), rend(), [&](const auto& one) { return one.contains(name); });
  return scope == rend() ? nullptr : &scope->at(name);
}

Tag::Tag(std::string_view& text, std::string_view closer) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (text.empty()) refuse("has a tag with no end");
    if ((text[0] == '-' || text[0] == '+') && text.substr(1).starts_with(closer))
      trimming_ = text[0];
    if (trimming_ != 0 || text.starts_with(closer)) break;
    if (words_.size() == most_words_in_a_tag)
      refuse("has a tag of more than {} words", most_words_in_a_tag);
    if (text[0] == '"' || text[0] == '\'') {
      words_.push_back(take_string(text));
      continue;
    }
    if (static_cast<unsigned char>(text[0]) > 0x7F) refuse("has a name that is not ASCII");
    const auto begins = [&](std::string_view sign) { return text.starts_with(sign); };
    const std::size_t sign =
        std::ranges::any_of(std::array{"==", "!=", "<=", ">=", "//"}, begins) ? 2 : 1;
    text.remove_prefix(
        words_.emplace_back(text.substr(0, std::max(text.find_first_not_of(name_characters), sign)))
            .size());
  }
  text.remove_prefix(closer.size() + (trimming_ != 0 ? 1 : 0));
  words_.emplace_back();
}

std::string Tag::next() {
  if (position_ + 1 >= words_.size()) refuse("has a tag that ends too early");
  return words_[position_++];
}

bool Tag::accept(std::string_view word) {
  if (words_[position_] != word) return false;
  if (!word.empty()) ++position_;
  return true;
}

void Tag::expect(std::string_view word) {
  if (!accept(word)) refuse("has '{:.40}' where tg does not support it", next());
}

Expression Tag::expression() {
  if (++depth_ > deepest_nesting) refuse("nests more than {} deep", deepest_nesting);
  Expression result = operand();
  if (accept("if")) {
    const Expression condition = operand();
    const Expression otherwise = accept("else") ? expression() : fixed(undefined());
    result = [=](Scopes& scopes) {
      return is_true(condition(scopes)) ? result(scopes) : otherwise(scopes);
    };
  }
  --depth_;
  return result;
}

Expression Tag::binary(std::size_t level) {
  if (level == operator_levels.size()) return suffixed(primary());
  const auto& signs = operator_levels[level];
  if (signs[0].empty()) return accept("not") ? metered(negated(binary(level))) : binary(level + 1);
  Expression left = binary(level + 1);
  while (!words_[position_].empty() && std::ranges::count(signs, words_[position_]) > 0) {
    const bool is_negated = accept("not");
    const std::string sign = next();
    left = [sign, left = std::move(left), right = binary(level + 1)](Scopes& scopes) {
      const Value first = left(scopes);
      if (sign != "or" && sign != "and") return combine(sign, first, right(scopes));
      return is_true(first) == (sign == "or") ? first : right(scopes);
    };
    left = metered(is_negated ? negated(std::move(left)) : std::move(left));
  }
  return left;
}

Expression Tag::primary() {
  std::string word = next();
  if (word[0] == '\'') {
    while (words_[position_].starts_with('\'')) word += next().substr(1);
    return fixed(word.substr(1));
  }
  if (word == "-")
    return [inner = metered(primary())](Scopes& scopes) { return combine("-", 0, inner(scopes)); };
  if (word == "(" || word == "[") {
    std::vector<Expression> items;
    while (!accept(word == "(" ? ")" : "]")) {
      items.push_back(expression());
      if (!accept(",") && words_[position_] != ")" && words_[position_] != "]") expect(",");
    }
    if (word == "(" && items.size() == 1) return items[0];
    return [items](Scopes& scopes) {
      Value list = Value::array();
      for (const Expression& item : items) list.push_back(item(scopes));
      return list;
    };
  }
  if (word[0] >= '0' && word[0] <= '9') {
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || *end != '\0' || words_[position_] == ".")
      refuse("has a number, at '{:.40}', that is no plain integer", word);
    return fixed(number);
  }
  if (word == "true" || word == "True" || word == "false" || word == "False")
    return fixed(word.size() == 4);
  if (word == "none" || word == "None") return fixed(nullptr);
  if (name_characters.find(word[0]) == std::string_view::npos)
    refuse("has '{}' where tg does not support it", word);
  if (words_[position_] == "(") return calling(word, {});
  return [word](Scopes& scopes) {
    const Value* found = scopes.find(word);
    return found != nullptr ? *found : word == "strftime_now" ? Value(true) : undefined();
  };
}

Expression Tag::suffixed(Expression subject) {
  for (;;) {
    subject = metered(std::move(subject));
    if (accept("[")) {
      subject = subscript(std::move(subject));
    } else if (const bool filters = accept("|"); filters || accept(".")) {
      const std::string name = next();
      if (filters || words_[position_] == "(") {
        subject = calling(name, std::move(subject));
      } else {
        subject = [inner = std::move(subject), name](Scopes& scopes) {
          return item_at(inner(scopes), name);
        };
      }
    } else if (accept("is")) {
      const bool wanted = !accept("not");
      subject = [inner = std::move(subject), wanted, test = next()](Scopes& scopes) -> Value {
        return passes(test, inner(scopes)) == wanted;
      };
    } else {
      return subject;
    }
  }
}

Expression Tag::subscript(Expression subject) {
  std::vector<Expression> parts;
  do {
    parts.push_back(words_[position_] == ":" || words_[position_] == "]" ? fixed(nullptr)
                                                                         : expression());
  } while (parts.size() < 3 && accept(":"));
  expect("]");
  if (parts.size() == 1)
    return [parts, subject = std::move(subject)](Scopes& scopes) {
      return item_at(subject(scopes), parts[0](scopes));
    };
  parts.resize(3, fixed(nullptr));
  return [parts, subject = std::move(subject)](Scopes& scopes) {
    return slice(subject(scopes), parts[0](scopes), parts[1](scopes), parts[2](scopes));
  };
}

Expression Tag::calling(const std::string& name, Expression subject) {
  std::vector<Expression> listed;
  if (subject) listed.push_back(std::move(subject));
  std::map<std::string, Expression> named;
  for (const bool has_arguments = accept("("); has_arguments && !accept(")"); accept(",")) {
    if (position_ + 1 < words_.size() && words_[position_ + 1] == "=") {
      const std::string key = next();
      expect("=");
      named[key] = expression();
    } else {
      listed.push_back(expression());
    }
  }
  return [name, listed = std::move(listed), named](Scopes& scopes) {
    Arguments arguments;
    for (const Expression& argument : listed) arguments.listed.push_back(argument(scopes));
    for (const auto& [key, argument] : named) arguments.named[key] = argument(scopes);
    return call(name, arguments);
  };
}

}  // namespace tg::models::jinja
