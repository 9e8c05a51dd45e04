#include "jinja/template.hpp"

#include <optional>

#include "jinja/expression.hpp"
#include "tokenizer/unicode.hpp"

namespace tg::models::jinja {
namespace {

using Statement = std::function<void(Scopes&, std::string& out)>;

constexpr std::size_t longest_template = 1 << 20;
/// A template may read all of its variables this often for each message.
constexpr std::uint64_t readings_per_message = 64;
constexpr std::uint64_t least_work = 4 << 20;

void write_out(Scopes& scopes, std::string& out, const std::string& text) {
  scopes.spend(text.size());
  out += text;
  if (out.size() > longest_value) refuse("makes a text of more than {} bytes", longest_value);
}

class Parser {
 public:
  /// Jinja drops a last newline.
  explicit Parser(std::string_view source)
      : rest_(source.substr(0, source.size() - (source.ends_with('\n') ? 1 : 0))) {}

  /// Up to the end, or to a tag that belongs to the enclosing block, which is then `tag_`.
  Statement block(int depth) {
    if (depth > deepest_nesting) refuse("nests more than {} deep", deepest_nesting);
    std::vector<Statement> statements;
    for (tag_.reset(); !rest_.empty(); tag_.reset()) {
      statements.emplace_back(
          [text = take_text()](Scopes& scopes, std::string& out) { write_out(scopes, out, text); });
      const char kind = take_tag();
      if (kind == '{') {
        statements.emplace_back([value = last_expression()](Scopes& scopes, std::string& out) {
          write_out(scopes, out, text_of(value(scopes)));
        });
      } else if (kind == '%') {
        Statement next = tag().accept("if")    ? choice(depth)
                         : tag().accept("for") ? loop(depth)
                         : tag().accept("set") ? assignment()
                                               : nullptr;
        if (!next) break;
        statements.push_back(std::move(next));
      }
    }
    if (depth == 0 && tag_) refuse("has '{:.40}' where tg does not support it", tag().next());
    return [statements = std::move(statements)](Scopes& scopes, std::string& out) {
      for (const Statement& statement : statements) statement(scopes, out);
    };
  }

 private:
  Tag& tag() {
    if (!tag_) refuse("has an if or a for with no end");
    return *tag_;
  }

  Expression last_expression() {
    Expression value = tag().expression();
    tag().expect_end();
    return value;
  }

  /// Up to the next tag, less the white space that this takes.
  std::string take_text() {
    std::size_t end = 0;
    for (; end < rest_.size(); ++end) {
      const std::string_view pair = rest_.substr(end, 2);
      if (pair == "{{" || pair == "{%" || pair == "{#") break;
    }
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end);
    if (rest_.size() < 3 || rest_[2] == '+') return text;
    if (rest_[2] == '-') return text.erase(text.find_last_not_of(" \t\r\n") + 1);
    const std::size_t indent = text.find_last_not_of(" \t") + 1;
    const bool starts_a_line = indent > 0 ? text[indent - 1] == '\n' : is_at_line_start_;
    return rest_[1] != '{' && starts_a_line ? text.erase(indent) : text;
  }

  /// Returns its second character, or 0 at the end.
  char take_tag() {
    if (rest_.empty()) return 0;
    const char kind = rest_[1];
    rest_.remove_prefix(rest_.size() > 2 && (rest_[2] == '-' || rest_[2] == '+') ? 3 : 2);
    char trimming = 0;
    if (kind == '#') {
      const std::size_t end = rest_.find("#}");
      if (end == std::string_view::npos) refuse("has a comment with no end");
      if (end > 0) trimming = rest_[end - 1];
      rest_.remove_prefix(end + 2);
    } else {
      trimming = tag_.emplace(rest_, kind == '{' ? "}}" : "%}").trimming();
    }
    if (trimming == '-')
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    is_at_line_start_ = kind != '{' && trimming != '+' && rest_.starts_with('\n');
    if (is_at_line_start_) rest_.remove_prefix(1);
    return kind;
  }

  Statement choice(int depth) {
    const Expression condition = last_expression();
    const Statement taken = block(depth + 1);
    Statement other = tag().accept("elif") ? choice(depth + 1) : nullptr;
    if (!other) {
      if (tag().accept("else")) other = block(depth + 1);
      tag().expect("endif");
    }
    return [=](Scopes& scopes, std::string& out) {
      if (const Statement& chosen = is_true(condition(scopes)) ? taken : other) chosen(scopes, out);
    };
  }

  Statement loop(int depth) {
    std::vector<std::string> names{tag().next()};
    while (tag().accept(",")) names.push_back(tag().next());
    tag().expect("in");
    const Expression sequence = tag().operand();
    tag().expect_end();
    const Statement body = block(depth + 1);
    tag().expect("endfor");
    return [=](Scopes& scopes, std::string& out) {
      const Value items = items_of(sequence(scopes));
      for (std::size_t i = 0; i < items.size(); ++i) {
        auto& scope = scopes.emplace_back();
        scope["loop"] = {{"index", i + 1},
                         {"index0", i},
                         {"first", i == 0},
                         {"last", i + 1 == items.size()},
                         {"length", items.size()},
                         {"revindex", items.size() - i},
                         {"revindex0", items.size() - i - 1}};
        if (i > 0) scope["loop"]["previtem"] = items[i - 1];
        if (i + 1 < items.size()) scope["loop"]["nextitem"] = items[i + 1];
        scopes.spend(size_of(scope["loop"]) + names.size() * size_of(items[i]));
        for (std::size_t part = 0; part < names.size(); ++part)
          scope[names[part]] = names.size() == 1 ? items[i] : item_at(items[i], part);
        body(scopes, out);
        scopes.pop_back();
      }
    };
  }

  Statement assignment() {
    const std::string name = tag().next();
    const std::string field = tag().accept(".") ? tag().next() : "";
    tag().expect("=");
    return [name, field, expression = last_expression()](Scopes& scopes, std::string& /*out*/) {
      Value value = expression(scopes);
      Value* space = field.empty() ? &scopes.back()[name] : scopes.find(name);
      if (!field.empty() && (space == nullptr || !space->is_object()))
        refuse("sets a field of '{}', which is no namespace", name);
      (field.empty() ? *space : (*space)[field]) = std::move(value);
    };
  }

  std::string_view rest_;
  std::optional<Tag> tag_;
  bool is_at_line_start_ = true;
};

}  // namespace

std::string render(const std::string& source, const nlohmann::json& variables) {
  if (source.size() > longest_template) refuse("has more than {} bytes", longest_template);
  if (repaired_utf8(source) != source) refuse("is not UTF-8");
  Scopes scopes;
  scopes.push_back(variables);
  scopes.work_left =
      least_work + readings_per_message * variables.at("messages").size() * size_of(variables);
  std::string out;
  Parser(source).block(0)(scopes, out);
  return out;
}

}  // namespace tg::models::jinja
