#pragma once

#include "frontend/onnx/scope.h"
#include "frontend/ops/shape.h"
#include "support/fail.h"

namespace gingham::frontend::onnx {

using namespace ops;
using ir::holds;

/// A node as its operator sees it: inputs by position and attributes by name. Whatever is asked for without a
/// default must be there, or an Error says that it is missing.
class Call {
 public:
  Call(const Node& node, const Scope& scope);

  const Node& node() const { return node_; }
  const Scope& scope() const { return scope_; }
  ir::Trace& trace() const { return scope_.context().trace; }
  /// The version of the operator's domain.
  int64_t opset() const { return scope_.opset(node_.domain); }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants(int output) const { return output < output_count() && !node_.outputs[output].empty(); }

  Item item(int input);
  /// The inputs from `first` on.
  Items items(int first = 0);
  bool has(int input) { return static_cast<bool>(item(input)); }
  Value operator[](int input);
  /// No tensor if the input is omitted.
  Value optional(int input) { return has(input) ? (*this)[input] : Value{}; }
  Values sequence(int input);
  /// The only element of an input.
  Expr scalar(int input);

  // Inputs whose elements decide a shape, and so are worked out on the host.
  Dims sizes(int input);
  Expr size(int input);
  std::vector<double> floats(int input);
  /// These read an argument that is an attribute in early opsets and an input in later ones.
  std::optional<Dims> sizes(int input, std::string_view attribute);
  std::optional<std::vector<int>> axes(int input, std::string_view attribute = "axes");

  bool has(std::string_view name) const { return attributes_.contains(name); }
  const Attributes& attributes() const { return attributes_; }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  /// A size or a number of things, which is positive.
  int64_t count(std::string_view name, std::optional<int64_t> otherwise = {});
  /// Within [0, rank).
  int axis(int rank, std::optional<int64_t> otherwise, std::string_view name = "axis");
  double real(std::string_view name, std::optional<double> otherwise = {});
  std::string text(std::string_view name, const std::optional<std::string>& otherwise = {});
  DType dtype(std::string_view name, std::optional<DType> otherwise = {});
  Tensor tensor(std::string_view name);
  const Graph& graph(std::string_view name);
  /// Lists are empty when absent.
  std::vector<int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);

  /// Maps a text attribute to a value. The first option is the default.
  template <typename T>
  T choice(std::string_view name, std::initializer_list<std::pair<const char*, T>> options) {
    const std::string chosen = text(name, options.begin()->first);
    for (const auto& [key, meaning] : options) {
      if (chosen == key) return meaning;
    }
    fail("the {} '{}' is not supported", name, chosen);
  }
  /// A text attribute that must be one of `options`. The first is the default.
  std::string word(std::string_view name, std::initializer_list<const char*> options);

  /// Accepts attributes that do not change the result.
  void ignore(std::initializer_list<const char*> names) { read_.insert(names.begin(), names.end()); }
  /// Refuses an input or an attribute that the operator did not ask for, unless the attribute is 0.
  void require_all_read() const;
  bool has_read(std::string_view name) const { return read_.contains(name); }
  bool has_read(int input) const { return inputs_read_.contains(input); }

 private:
  /// Null if the attribute is absent and not `required`. Integers are converted if T holds floats.
  template <typename T>
  const T* find(std::string_view name, bool required);
  template <typename T>
  T single(std::string_view name, const std::optional<T>& otherwise);

  const Node& node_;
  const Scope& scope_;
  Attributes attributes_;
  std::set<std::string, std::less<>> read_;
  std::set<int> inputs_read_;
};

/// The only element of a tensor.
Expr only_element(const Value& x);
/// The elements of a tensor that is a few numbers long and follows from constants and shapes alone.
std::optional<std::vector<Expr>> few_known_elements(ir::Trace& trace, const Value& x);
/// The elements of an integer or Bool tensor that decides a shape.
Dims sizes_in(ir::Trace& trace, const Value& x);

}  // namespace gingham::frontend::onnx
