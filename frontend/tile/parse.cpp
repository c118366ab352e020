#include "frontend/tile/parse.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "frontend/tile/functions.h"
#include "support/containers.h"
#include "support/text.h"

namespace gingham::frontend::tile {
namespace {

using Kind = Node::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_letter(char c) { return is_lower(c) || (c >= 'A' && c <= 'Z') || c == '_'; }

struct Token {
  /// Empty at the end.
  std::string_view text;
  Position position;
  double number = 0;

  bool is_name() const { return !text.empty() && is_letter(text[0]); }
  bool is_number() const {
    return !text.empty() && (is_digit(text[0]) || (text[0] == '.' && text.size() > 1));
  }
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text) {}

  Token next() {
    skip_blanks();
    Token token{{}, position_};
    if (rest_.empty()) return token;
    size_t length = 1;
    if (is_letter(rest_[0])) {
      while (length < rest_.size() && (is_letter(rest_[length]) || is_digit(rest_[length]))) ++length;
    } else if (is_digit(rest_[0]) || (rest_.size() > 1 && rest_[0] == '.' && is_digit(rest_[1]))) {
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), token.number);
      if (error != std::errc()) fail_at(position_, "this number is out of range");
      length = end - rest_.data();
    } else if (std::ranges::any_of(kPairs, [&](std::string_view pair) { return rest_.starts_with(pair); })) {
      length = 2;
    } else {
      // The rest of a character of several bytes, so that a message can quote it.
      while (length < rest_.size() && (rest_[length] & 0xc0) == 0x80) ++length;
    }
    token.text = rest_.substr(0, length);
    advance(length);
    return token;
  }

 private:
  static constexpr std::string_view kPairs[] = {"->", "==", "!=", "<=", ">="};

  void advance(size_t count) {
    for (const char c : rest_.substr(0, count)) {
      position_ =
          c == '\n' ? Position{position_.line + 1, 1} : Position{position_.line, position_.column + 1};
    }
    rest_.remove_prefix(std::min(count, rest_.size()));
  }

  void skip_blanks() {
    while (true) {
      advance(rest_.find_first_not_of(" \t\r\n"));
      if (rest_.starts_with("/*")) {
        const size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) fail_at(position_, "this comment is never closed");
        advance(end + 2);
      } else if (rest_.starts_with('#') || rest_.starts_with("//")) {
        advance(rest_.find('\n'));
      } else {
        return;
      }
    }
  }

  std::string_view rest_;
  Position position_{1, 1};
};

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  Function function() {
    Function function;
    if (!accept("function")) unexpected("a header such as 'function (A[M, N]) -> (B) {'");
    if (token_.is_name()) take();
    expect("(");
    list(")", [&] { function.inputs.push_back(input()); });
    expect("->");
    expect("(");
    std::vector<Token> outputs;
    if (token_.text == ")") unexpected("an output's name");
    list(")", [&] { outputs.push_back(name("an output's name")); });
    expect("{");
    while (!accept("}")) statement();
    if (!token_.text.empty()) unexpected("the end of the text");
    for (const Token& output : outputs) {
      if (!defined_.contains(output.text))
        fail_at(output.position, "the output '{}' is never computed", output.text);
      if (contains(function.output_names, output.text)) {
        fail_at(output.position, "the output '{}' is listed twice", output.text);
      }
      function.outputs.push_back(defined_.at(output.text));
      function.output_names.emplace_back(output.text);
    }
    return function;
  }

 private:
  Token take() { return std::exchange(token_, lexer_.next()); }

  bool accept(std::string_view text) {
    if (token_.text != text) return false;
    take();
    return true;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail_at(token_.position, "expected {}, but found {}", wanted,
            token_.text.empty() ? "the end of the text" : fmt::format("'{}'", token_.text));
  }

  void expect(std::string_view text) {
    if (!accept(text)) unexpected(fmt::format("'{}'", text));
  }

  Token name(std::string_view what) {
    if (!token_.is_name()) unexpected(what);
    return take();
  }

  /// Items between commas, and the token that ends them.
  void list(std::string_view end, const std::function<void()>& item) {
    if (accept(end)) return;
    do item();
    while (accept(","));
    if (!accept(end)) unexpected(fmt::format("',' or '{}'", end));
  }

  Terms expressions(std::string_view end) {
    Terms terms;
    list(end, [&] { terms.push_back(expression()); });
    return terms;
  }

  Term define(const Token& token, Term term) {
    if (!defined_.emplace(token.text, term).second)
      fail_at(token.position, "'{}' is defined already", token.text);
    return term;
  }

  Term input() {
    const Token token = name("an input's name");
    Node node{Kind::Input, std::string(token.text), {}, token.position};
    node.shaped = accept("[");
    if (node.shaped) {
      list("]", [&] {
        if (token_.is_name() && !defined_.contains(token_.text)) {
          define(token_, make_term({Kind::Size, std::string(token_.text), {}, token_.position}));
        }
        node.operands.push_back(expression());
      });
    }
    return define(token, make_term(std::move(node)));
  }

  void statement() {
    const Token target = name("a statement or '}'");
    if (accept("[")) {
      define(target, contraction(target));
    } else {
      expect("=");
      define(target, expression());
    }
    if (token_.text != "}") expect(";");
  }

  Term contraction(const Token& target) {
    Node node{Kind::Contraction, std::string(target.text), {}, target.position};
    Contraction& contraction = node.contraction;
    indices_.emplace();
    if (!accept("]")) {
      contraction.indices = expressions(":");
      contraction.sizes = expressions("]");
    }
    // An assignment may be written without a space, as `==(`.
    if (!accept("==")) {
      expect("=");
      contraction.reducer = reducer();
    }
    expect("(");
    contraction.term = expression();
    expect(")");
    while (accept(",")) {
      const Term index = binary(kSums);
      expect("<");
      contraction.constraints.push_back({index, binary(kSums)});
    }
    indices_.reset();
    accept("no_defract");
    if (accept("default")) contraction.otherwise = expression();
    return make_term(std::move(node));
  }

  std::optional<ir::Reducer> reducer() {
    if (accept("+")) return ir::Reducer::Sum;
    if (accept("*")) return ir::Reducer::Product;
    if (accept(">")) return ir::Reducer::Max;
    if (accept("<")) return ir::Reducer::Min;
    if (!accept("=")) unexpected("one of + * > < = to say how terms combine");
    return std::nullopt;
  }

  static Term apply(const Token& token, std::string_view function, Terms operands) {
    check_call(function, operands.size(), token.position);
    return make_term({Kind::Apply, std::string(function), std::move(operands), token.position});
  }

  Term expression() {
    if (++nesting_ > 200) fail_at(token_.position, "this is nested too deeply");
    Term term = binary(0);
    if (const Token token = token_; accept("?")) {
      const Term yes = expression();
      // In PlaidML's `A[i] == B[i] ? C[i]` the other branch is zero.
      term = apply(token, "cond", {term, yes, accept(":") ? expression() : make_term({})});
    }
    --nesting_;
    return term;
  }

  static constexpr std::string_view kLevels[] = {"== != < <= > >=", "+ -", "* /"};
  static constexpr size_t kSums = 1;

  Term binary(size_t level) {
    if (level == std::size(kLevels)) return unary();
    Term term = binary(level + 1);
    while (contains(split(kLevels[level], ' '), token_.text)) {
      const Token token = take();
      term = apply(token, token.text, {term, binary(level + 1)});
    }
    return term;
  }

  Term unary() {
    const Token sign = token_;
    bool negative = false;
    while (accept("-")) negative = !negative;
    return negative ? apply(sign, "neg", {primary()}) : primary();
  }

  Term primary() {
    if (token_.is_number()) {
      const Token token = take();
      return make_term({Kind::Number, "", {}, token.position, token.number});
    }
    if (accept("(")) {
      Term term = expression();
      expect(")");
      return term;
    }
    const Token token = name("a name, a number or '('");
    if (accept("(")) return apply(token, token.text, expressions(")"));
    if (!accept("[")) return look_up(token, indices_ && is_lower(token.text[0]));
    if (!indices_) {
      fail_at(token.position, "elements can be read only in a contraction, such as 'O[i : N] = +(A[i])'");
    }
    const Term tensor = look_up(token, false);
    Terms operands = expressions("]");
    operands.insert(operands.begin(), tensor);
    return make_term({Kind::Load, std::string(token.text), std::move(operands), token.position});
  }

  Term look_up(const Token& token, bool may_be_index) {
    if (defined_.contains(token.text)) return defined_.at(token.text);
    if (!may_be_index) fail_at(token.position, "'{}' is not defined", token.text);
    Term& index = (*indices_)[token.text];
    if (!index) index = make_term({Kind::Index, std::string(token.text), {}, token.position});
    return index;
  }

  Lexer lexer_;
  Token token_;
  std::map<std::string_view, Term> defined_;
  /// Present inside a contraction.
  std::optional<std::map<std::string_view, Term>> indices_;
  int nesting_ = 0;
};

}  // namespace

bool recognises(std::string_view text) {
  try {
    Lexer lexer(text.substr(0, size_t{1} << 16));
    const Token first = lexer.next(), second = lexer.next();
    return first.text == "function" || (first.is_name() && (second.text == "[" || second.text == "("));
  } catch (const Error&) {
    return text.starts_with("/*");
  }
}

Function parse(std::string_view text) { return Parser(text).function(); }

}  // namespace gingham::frontend::tile
