#include "frontend/keras/lambda.h"

#include <algorithm>

#include "frontend/keras/bytecode.h"
#include "frontend/keras/json.h"
#include "frontend/keras/stock_functions.h"
#include "frontend/layers/catalog.h"
#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

using layers::Datum;
using layers::Expression;
using layers::Setting;

/// What the stack holds: a value, a global's dotted name, or a value with the name of one of its methods.
struct Operand {
  std::optional<Datum> value;
  std::string name;
};

/// Follows the instructions with links in place of tensors, and records a step for each operation.
class Tracer {
 public:
  Tracer(const Code& code, const Bindings& bindings, const layers::Release& release)
      : code_(code), release_(release), locals_(code.locals.size()) {
    if (code.parameters == 0) fail("its function takes no input");
    if (bindings.defaults.size() > code.parameters || bindings.closure.size() != code.closure_size)
      fail("its defaults or its closure do not fit its code");
    std::ranges::copy(bindings.defaults, locals_.begin() + (code.parameters - bindings.defaults.size()));
    std::ranges::copy(bindings.closure, locals_.end() - code.closure_size);
    const auto first = code.locals.begin(), last = first + (code.parameters + code.keyword_parameters);
    for (const auto& [key, value] : bindings.keywords) {
      const auto found = std::find(first, last, key);
      if (found == last) fail("its function takes no argument '{}'", key);
      locals_[found - first] = value;
    }
    // Keras fills in these two itself.
    for (auto name = first; name != last; ++name) {
      if (*name == "mask" || *name == "training") locals_[name - first].reset();
    }
    locals_[0] = Expression::input();
  }

  Datum::Dict run() && {
    for (const Instruction& instruction : decode(code_)) follow(instruction);
    return std::move(expression_).settings(pop());
  }

 private:
  [[noreturn]] static void damaged() { fail("its code is damaged"); }

  template <typename Items>
  static auto& item(Items& items, size_t place) {
    if (place >= items.size()) damaged();
    return items[place];
  }

  void push(const Datum& value) { stack_.push_back({budget_.charge(value)}); }

  Operand pop_operand() {
    Operand top = std::move(item(stack_, stack_.size() - 1));
    stack_.pop_back();
    return top;
  }

  Datum pop() {
    Operand top = pop_operand();
    if (top.name.empty() && top.value) return *std::move(top.value);
    if (top.value) fail("it reads the attribute '{}', which is not supported", top.name);
    const std::optional<Datum> constant = find_constant(top.name);
    if (!constant) fail("it reads the global '{}', whose value is not in the file", top.name);
    return *constant;
  }

  /// The top values, the deepest first.
  Datum::List pop(size_t count) {
    if (count > stack_.size()) damaged();
    Datum::List values(count);
    while (count > 0) values[--count] = pop();
    return values;
  }

  Datum::List pop_list() {
    Datum top = pop();
    if (!top.as<Datum::List>()) fail("it unpacks a value with *, which is supported only for constants");
    return std::move(*top.as<Datum::List>());
  }

  void follow(const Instruction& instruction) {
    using enum Instruction::Kind;
    const size_t argument = instruction.argument;
    switch (instruction.kind) {
      case Constant: return push(item(code_.constants, argument));
      case Load:
        if (!item(locals_, argument))
          fail("it reads '{}', whose value is not in the file", code_.locals[argument]);
        return push(*locals_[argument]);
      case Store: item(locals_, argument) = pop(); return;
      case Global: return stack_.push_back({{}, name_at(argument)});
      case Attribute: return attribute(name_at(argument));
      case Operator: return push(expression_.python(std::string(instruction.name), pop(argument)));
      case List: return push(pop(argument));
      case Slice: {
        const Datum::List bounds = pop(argument);
        return push(layers::slice_key(bounds[0], bounds[1], argument == 3 ? bounds[2] : Datum()));
      }
      case SubscriptSlice: {
        const Datum stop = argument & 2 ? pop() : Datum(), start = argument & 1 ? pop() : Datum();
        return push(expression_.python("GetItem", {pop(), layers::slice_key(start, stop)}));
      }
      case Extend: {
        const Datum::List tail = pop_list();
        Datum::List list = pop_list();
        append(list, tail);
        return push(list);
      }
      case Unpack: {
        const Datum whole = pop();
        for (auto i = static_cast<int64_t>(argument); i-- > 0;)
          push(expression_.python("GetItem", {budget_.charge(whole), i}));
        return;
      }
      case Swap: return std::swap(item(stack_, stack_.size() - 1), item(stack_, stack_.size() - argument));
      case Keywords: keyword_names_ = pop_list(); return;
      case Call: {
        const Datum::List names = std::exchange(keyword_names_, {}), values = pop(names.size());
        Datum::Dict keywords;
        for (size_t i = 0; i < names.size(); ++i) keywords[Setting("keyword", names[i]).text()] = values[i];
        return call(pop(argument - names.size()), std::move(keywords));
      }
      case CallWithPairs: {
        const Datum::List pairs = pop(argument / 256 * 2);
        Datum::Dict keywords;
        for (size_t i = 0; i < pairs.size(); i += 2)
          keywords[Setting("keyword", pairs[i]).text()] = pairs[i + 1];
        return call(pop(argument % 256), std::move(keywords));
      }
      case Return: return;
    }
  }

  const std::string& name_at(size_t place) {
    budget_.charge(item(code_.names, place));
    return code_.names[place];
  }

  void attribute(const std::string& name) {
    if (Operand& top = item(stack_, stack_.size() - 1); !top.value) {
      top.name.append(".").append(name);
      return;
    }
    const Datum owner = pop();
    if (name == "shape" || name == "_keras_shape") return push(expression_.python("shape", {owner}));
    if (name == "dtype") return push(expression_.python("dtype", {owner}));
    if (name == "ndim") return push(expression_.python("len", {expression_.python("shape", {owner})}));
    // TensorFlow 1 wraps each size of a shape.
    if (name == "value") return push(expression_.python("int", {owner}));
    stack_.push_back({owner, name});
  }

  void call(Datum::List arguments, Datum::Dict keywords) {
    const Operand function = pop_operand();
    if (!function.value)
      return push(call_stock_function(expression_, function.name, std::move(arguments), std::move(keywords),
                                      release_));
    if (function.name.empty()) fail("it calls a function that is not in the file");
    if ((function.name != "get_shape" && function.name != "as_list") || !arguments.empty() ||
        !keywords.empty())
      fail("it calls the method '{}', which is not supported", function.name);
    push(expression_.python(function.name == "as_list" ? "list" : "shape", {*function.value}));
  }

  const Code& code_;
  const layers::Release& release_;
  std::vector<std::optional<Datum>> locals_;
  std::vector<Operand> stack_;
  Datum::List keyword_names_;
  Expression expression_;
  layers::CopyBudget budget_;
};

/// Keras before 2.1 decodes the bytes as raw_unicode_escape, which makes a character of each byte and of each
/// `\uXXXX` among them.
std::string from_raw_text(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<uint8_t>(text[i++]);
    const int following = lead < 0x80 ? 0 : lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    uint32_t point = following == 0 ? lead : lead & (0x3f >> following);
    for (int k = 0; k < following && i < text.size(); ++k) point = point << 6 | (text[i++] & 0x3f);
    bytes += point < 0x100     ? std::string(1, static_cast<char>(point))
             : point < 0x10000 ? fmt::format("\\u{:04x}", point)
                               : fmt::format("\\U{:08x}", point);
  }
  return bytes;
}

Datum::Dict call_by_name(std::string_view module, std::string_view name, Datum::Dict keywords,
                         const layers::Release& release) {
  Expression expression;
  const Datum result = call_stock_function(expression, stock_function_name(module, name, release),
                                           {Expression::input()}, std::move(keywords), release);
  return std::move(expression).settings(result);
}

}  // namespace

Datum::Dict read_expression(const Code& code, const Bindings& bindings, const layers::Release& release) {
  return Tracer(code, bindings, release).run();
}

Datum::Dict read_lambda(const Setting& config, const layers::Release& release) {
  if (config["mask"]) fail("it computes a mask");
  Bindings bindings;
  if (const auto* keywords = config["arguments"].datum().as<Datum::Dict>()) bindings.keywords = *keywords;
  const Setting function = config["function"], inner = function["config"];
  if (function["class_name"].is("function"))
    return call_by_name(function["module"].text(""), inner.text(), bindings.keywords, release);
  const std::string module = config["module"].text("");
  if (function.is<std::string>() && !config["function_type"].is("lambda"))
    return call_by_name(module, function.text(), bindings.keywords, release);

  // Keras 3 saves a record, Keras 2 a list, and the first releases of Keras 1 only the code.
  const bool listed = function.is<Datum::List>();
  const std::string text = (listed ? function.at(0) : inner ? inner["code"] : function).text();
  bindings.defaults = map_to_vector((listed ? function.at(1) : inner["defaults"]).items(), &Setting::datum);
  bindings.closure = map_to_vector((listed ? function.at(2) : inner["closure"]).items(), &Setting::datum);
  // tf.keras saves a stock function as the code of its wrapper, with the function's name in the closure.
  if (layers::is_stock_module(module)) {
    for (const Datum& held : bindings.closure) {
      if (held.as<std::string>())
        return call_by_name(module, *held.as<std::string>(), bindings.keywords, release);
    }
  }
  const bool raw = contains(text, '\0');
  return read_expression(read_code(raw ? from_raw_text(text) : from_base64(text)), bindings, release);
}

}  // namespace gingham::frontend::keras
