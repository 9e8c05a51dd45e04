#include "jinja/values.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

#include "tokenizer/unicode.hpp"

namespace tg::models::jinja {
namespace {

/// As in Jinja's sandbox.
constexpr std::size_t longest_range = 100'000;

/// So that no sum or product overflows.
std::int64_t small_integer(const Value& value) {
  if (!value.is_number_integer() || value > INT32_MAX || value < INT32_MIN)
    refuse("computes with {:.40}, which is no integer of 32 bits", text_of(value));
  return value.get<std::int64_t>();
}

std::string joined(const Value& items, const std::string& separator) {
  std::string text;
  for (const Value& item : items) {
    text += (&item == &items.front() ? "" : separator) + text_of(item);
    if (text.size() > longest_value) refuse("makes a text of more than {} bytes", longest_value);
  }
  return text;
}

/// With the spaces that Python's json.dumps has.
std::string as_json(const Value& value) {
  if (!value.is_structured()) return value.dump();
  Value parts = Value::array();
  for (const auto& item : value.items())
    parts.push_back((value.is_object() ? Value(item.key()).dump() + ": " : "") +
                    as_json(item.value()));
  return value.is_object() ? "{" + joined(parts, ", ") + "}" : "[" + joined(parts, ", ") + "]";
}

std::string stripped(const std::string& name, const std::string& text, const Value& characters) {
  std::string one = R"([\s\x1c-\x1f])";
  if (characters.is_string()) {
    if (!is_true(characters)) return text;
    one = "[";
    for (const char32_t point : code_points(text_of(characters)))
      one += fmt::format("\\x{{{:x}}}", std::uint32_t{point});
    one += "]";
  }
  const std::string left = R"(\A)" + one + "+", right = "(?<!" + one + ")" + one + R"(+\z)";
  return Pattern(name == "lstrip"   ? left
                 : name == "rstrip" ? right
                                    : left + "|" + right)
      .replaced(text, "");
}

Value counting(const std::vector<Value>& bounds) {
  const std::int64_t step = bounds.size() > 2 ? small_integer(bounds[2]) : 1;
  const std::int64_t stop = small_integer(bounds.at(bounds.size() > 1 ? 1 : 0));
  Value numbers = Value::array();
  for (std::int64_t n = bounds.size() > 1 ? small_integer(bounds[0]) : 0;
       step > 0 ? n < stop : n > stop; n += step) {
    if (numbers.size() == longest_range) refuse("counts beyond {}", longest_range);
    numbers.push_back(n);
  }
  return numbers;
}

Value arithmetic(const std::string& sign, std::int64_t a, std::int64_t b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (b == 0) refuse("divides by zero");
  const std::int64_t rest = (a % b + b) % b;
  return sign == "%" ? rest : (a - rest) / b;
}

/// Each field goes to fmt alone, which would otherwise read a width or an argument in the text.
std::string time_now(std::string_view format) try {
  const std::tm now = fmt::localtime(std::time(nullptr));
  std::string text;
  for (std::size_t at = 0; at < format.size(); ++at) {
    if (format[at] != '%') {
      text += format[at];
    } else {
      text += fmt::format(fmt::runtime(fmt::format("{{:{}}}", format.substr(at++, 2))), now);
    }
  }
  return text;
} catch (const fmt::format_error& error) {
  refuse("has a date's format that tg does not support: {}", error.what());
}

}  // namespace

std::size_t size_of(const Value& value, int depth) {
  if (depth > deepest_nesting) refuse("nests more than {} deep", deepest_nesting);
  std::size_t size = sizeof value;
  if (value.is_string()) size += value.get_ref<const std::string&>().size();
  if (!value.is_structured()) return size;
  for (auto item = value.begin(); item != value.end(); ++item)
    size += size_of(*item, depth + 1) + (value.is_object() ? item.key().size() : 0);
  return size;
}

bool is_true(const Value& value) {
  if (value.is_string()) return !value.get_ref<const std::string&>().empty();
  if (value.is_structured()) return !value.empty();
  return value.is_number() ? value != 0 : value == true;
}

std::string text_of(const Value& value) {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value == true ? "True" : "False";
  return value.is_discarded() ? "" : value.is_null() ? "None" : as_json(value);
}

Value items_of(const Value& value) {
  Value items = value.is_array() ? value : Value::array();
  if (value.is_string()) {
    for (const char32_t point : code_points(text_of(value))) items.push_back(to_utf8(point));
  } else if (value.is_object()) {
    for (const auto& entry : value.items()) items.push_back(entry.key());
  }
  return items;
}

Value item_at(const Value& value, const Value& key) {
  if (value.is_discarded()) refuse("reads {:.40} of something undefined", text_of(key));
  if (key.is_string()) return value.contains(text_of(key)) ? value.at(text_of(key)) : undefined();
  if (!value.is_array()) return item_at(items_of(value), key);
  const std::int64_t at = small_integer(key) + (key < 0 ? std::ssize(value) : 0);
  return at >= 0 && at < std::ssize(value) ? value[at] : undefined();
}

Value slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  const Value all = items_of(value);
  const std::int64_t size = std::ssize(all), stride = step.is_null() ? 1 : small_integer(step);
  if (stride == 0) refuse("slices in steps of zero");
  const std::int64_t low = stride > 0 ? 0 : -1, high = size + low;
  const auto bound = [&](const Value& given, std::int64_t fallback) {
    return given.is_null() ? fallback
                           : std::clamp(small_integer(given) + (given < 0 ? size : 0), low, high);
  };
  Value part = Value::array();
  for (std::int64_t at = bound(start, stride > 0 ? low : high),
                    end = bound(stop, stride > 0 ? high : low);
       stride > 0 ? at < end : at > end; at += stride)
    part.push_back(all[at]);
  return value.is_string() ? Value(joined(part, "")) : part;
}

Value combine(const std::string& sign, const Value& a, const Value& b) {
  if (sign == "==" || sign == "!=")
    return (a == b || (a.is_discarded() && b.is_discarded())) == (sign == "==");
  if (sign == "<") return a < b;
  if (sign == ">") return a > b;
  if (sign == "<=") return a <= b;
  if (sign == ">=") return a >= b;
  if (sign == "in") {
    if (b.is_string()) return text_of(b).find(text_of(a)) != std::string::npos;
    const Value items = items_of(b);
    return std::find(items.begin(), items.end(), a) != items.end();
  }
  if (sign == "~" || (sign == "+" && a.is_string() && b.is_string()))
    return joined(Value::array({a, b}), "");
  if (sign == "+" && a.is_array() && b.is_array()) {
    Value both = a;
    both.insert(both.end(), b.begin(), b.end());
    return both;
  }
  return arithmetic(sign, small_integer(a), small_integer(b));
}

bool passes(const std::string& test, const Value& value) {
  if (test == "defined" || test == "undefined")
    return value.is_discarded() == (test == "undefined");
  if (test == "true" || test == "false") return value == (test == "true");
  if (test == "none") return value.is_null();
  if (test == "string") return value.is_string();
  if (test == "number") return value.is_number();
  if (test == "mapping") return value.is_object();
  if (test == "iterable" || test == "sequence") return value.is_structured() || value.is_string();
  refuse("uses the test '{}', which tg does not support", test);
}

Value call(const std::string& name, const Arguments& arguments) {
  const auto given = [&](std::size_t number) {
    return number < arguments.listed.size() ? arguments.listed[number] : undefined();
  };
  if (name == "namespace") return arguments.named;
  if (!arguments.named.empty() || arguments.listed.empty() || arguments.listed.size() > 3)
    refuse("calls '{}' with arguments that tg does not support", name);
  if (name == "range") return counting(arguments.listed);
  const Value subject = given(0);
  if (name == "length" || name == "count") return items_of(subject).size();
  if (name == "list") return items_of(subject);
  if (name == "first" || name == "last") return item_at(subject, name == "first" ? 0 : -1);
  if (name == "join") return joined(items_of(subject), text_of(given(1)));
  if (name == "default")
    return subject.is_discarded() || (is_true(given(2)) && !is_true(subject)) ? given(1) : subject;
  if (name == "get")
    return subject.contains(text_of(given(1))) ? item_at(subject, given(1))
           : given(2).is_discarded()           ? Value()
                                               : given(2);
  if (name == "tojson") return as_json(subject);

  const std::string text = text_of(subject), other = text_of(given(1));
  if (name == "raise_exception") refuse("refuses the conversation: {:.200}", text);
  if (name == "strftime_now") return time_now(text);
  if (name == "string" || name == "safe") return text_of(subject);
  if (name == "lower") return lower_case(text);
  if (name == "trim" || name == "strip" || name == "lstrip" || name == "rstrip")
    return stripped(name, text, given(1));
  const bool takes_one_text = given(1).is_string() && given(2).is_discarded();
  if (name == "startswith" && takes_one_text) return text.starts_with(other);
  if (name == "endswith" && takes_one_text) return text.ends_with(other);
  if (name == "split" && takes_one_text && !other.empty()) return split_at(text, other);
  if (name == "replace" && !other.empty()) return joined(split_at(text, other), text_of(given(2)));
  refuse("uses '{}' in a way that tg does not support", name);
}

}  // namespace tg::models::jinja
