#include <algorithm>
#include <cctype>

#include "ptx.hpp"

namespace ptx {
namespace {

struct Token {
  std::string text;
  int line = 0;
};

std::vector<Token> tokens_of(std::string_view text) {
  const auto in_word = [](char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '$' || c == '%' || c == '.';
  };
  std::vector<Token> tokens;
  for (int line = 1; !text.empty();) {
    std::size_t length =
        std::max<std::size_t>(std::ranges::find_if_not(text, in_word) - text.begin(), 1);
    if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (text[0] == '\n') {
      ++line;
    } else if (std::isspace(text[0]) == 0) {
      tokens.push_back({std::string(text.substr(0, length)), line});
    }
    text.remove_prefix(length);
  }
  return tokens;
}

/// Whether registers are declared, and of the right types, is left to ptxas.
class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(tokens_of(text)) {}

  Kernel module() try {
    expect(".version");
    std::string version = next();
    std::erase(version, '.');
    kernel_.version = std::stoi(version);
    expect(".target");
    kernel_.capability = std::stoi(next().substr(3));
    expect(".address_size");
    expect("64");
    while (accept(".extern")) {
      expect(".shared");
      symbols_[array_name()] = 0;
      for (const char* mark : {"[", "]", ";"}) expect(mark);
    }
    header();
    body();
    if (position_ < tokens_.size()) throw Error("something follows the entry");
    return std::move(kernel_);
  } catch (const std::exception& error) {
    throw Error("line " + std::to_string(line_) + ": " + error.what());
  }

 private:
  const std::string& peek(std::size_t ahead = 0) const {
    if (position_ + ahead >= tokens_.size()) throw Error("the text ends early");
    return tokens_[position_ + ahead].text;
  }

  std::string next() {
    std::string text = peek();
    line_ = tokens_[position_++].line;
    return text;
  }

  bool accept(std::string_view text) { return peek() == text && !next().empty(); }

  void expect(const std::string& text) {
    if (!accept(text)) throw Error("expected " + text + ", not " + next());
  }

  void skip_statement() {
    while (next() != ";") {
    }
  }

  Word number() {
    if (accept("-")) return -number();
    const std::string text = next();
    const bool is_float = text.starts_with("0f") || text.starts_with("0d");
    return is_float ? std::stoull(text.substr(2), nullptr, 16) : std::stoull(text, nullptr, 0);
  }

  std::string array_name() {
    expect(".align");
    if (number() > 16) throw Error("memory is aligned to only 16 bytes");
    expect(".b8");
    return next();
  }

  Extent extent() {
    Extent sizes{1, 1, 1};
    for (unsigned& size : sizes) {
      size = number();
      if (!accept(",")) break;
    }
    return sizes;
  }

  void header() {
    for (const char* word : {".visible", ".entry"}) expect(word);
    kernel_.name = next();
    expect("(");
    while (accept(".param")) {
      expect(".u64");
      while (peek(1) != "," && peek(1) != ")") next();
      symbols_[next()] = sizeof(Word) * kernel_.parameters++;
      accept(",");
    }
    expect(")");
    if (accept(".reqntid")) kernel_.required_block = extent();
    if (accept(".maxntid")) {
      const auto [x, y, z] = extent();
      kernel_.most_threads = x * y * z;
    }
  }

  void body() {
    expect("{");
    for (int depth = 1; depth > 0;) {
      if (accept("{")) {
        ++depth;
      } else if (accept("}")) {
        --depth;
      } else if (accept(".reg") || accept(".pragma")) {
        skip_statement();
      } else if (accept(".local")) {
        symbols_[array_name()] = kernel_.local_bytes;
        expect("[");
        kernel_.local_bytes += (number() + 15) / 16 * 16;
        skip_statement();
      } else if (peek(1) == ":") {
        labels_[next()] = kernel_.code.size();
        next();
      } else {
        kernel_.code.push_back(instruction());
      }
    }
    kernel_.code.push_back({Flow::Exit});
    for (const auto& [position, label] : branches_) {
      kernel_.code[position].target = labels_.at(label);
      kernel_.code[labels_.at(label)].is_target = true;
    }
  }

  int row_of(auto& rows, const auto& key) {
    const auto [place, is_new] = rows.emplace(key, kernel_.row_count);
    if (is_new) ++kernel_.row_count;
    return place->second;
  }

  int value() {
    if (peek() == "-" || std::isdigit(peek()[0]) != 0) return row_of(kernel_.constants, number());
    const std::string name = next();
    if (symbols_.contains(name))
      return row_of(kernel_.constants, symbols_[name] + (accept("+") ? number() : 0));
    return row_of(kernel_.registers, name);
  }

  Operand operand() {
    Operand result;
    const bool is_vector = accept("{");
    const bool is_address = accept("[");
    result.rows.push_back(value());
    while (accept(is_vector ? "," : "|")) result.rows.push_back(value());
    if (is_address && accept("+")) result.offset = number();
    if (is_vector || is_address) expect(is_vector ? "}" : "]");
    return result;
  }

  static Statement statement_of(std::string_view word) {
    Statement statement{std::string(word.substr(0, word.find('.')))};
    while (word.find('.') != std::string_view::npos) {
      word.remove_prefix(word.find('.') + 1);
      const std::string_view part = word.substr(0, word.find('.'));
      if (const auto type = Type::named(part)) {
        statement.types.push_back(*type);
      } else {
        statement.modifiers.emplace_back(part);
      }
    }
    return statement;
  }

  Instruction instruction() {
    Instruction result;
    if (accept("@")) {
      result.guard_is_negated = accept("!");
      result.guard = value();
    }
    const std::string word = next();
    result.line = line_;
    if (word == "bra" || word == "bra.uni") {
      result.flow = Flow::Branch;
      branches_.emplace_back(kernel_.code.size(), next());
    } else if (word == "ret" || word == "exit") {
      result.flow = Flow::Exit;
    } else if (word == "bar.sync") {
      result.flow = Flow::Barrier;
      expect("0");
    } else {
      Statement statement = statement_of(word);
      for (bool more = peek() != ";"; more; more = accept(","))
        statement.operands.push_back(operand());
      result.action = decode_collective(statement);
      if (result.action) result.flow = Flow::WholeWarp;
      if (!result.action) result.action = decode_movement(statement);
      if (!result.action) result.action = decode_arithmetic(statement);
      if (!result.action || !statement.modifiers.empty()) throw Error(word + " is not implemented");
    }
    expect(";");
    return result;
  }

  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int line_ = 0;
  Kernel kernel_;
  /// The addresses of parameters and arrays, each in its own space.
  std::map<std::string, Word> symbols_;
  std::map<std::string, std::size_t> labels_;
  std::vector<std::pair<std::size_t, std::string>> branches_;
};

}  // namespace

Kernel parse(std::string_view text) { return Parser(text).module(); }

}  // namespace ptx
