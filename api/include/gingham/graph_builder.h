#pragma once

#include <gingham/model.h>

#include <concepts>
#include <functional>
#include <variant>

namespace gingham {

/// Builds a Model from operations that are named and defined as in ONNX:
///
///     GraphBuilder b;
///     const auto x = b.input("x", DType::Float32, {"batch", 784});
///     const auto y = b.op("Relu", {b.op("MatMul", {x, b.parameter("w", weights)})});
///     const Session session(b.build({{"y", y}}));
///
/// Each call checks its operands. One that throws an Error adds nothing to the model. Copies are the same
/// builder, and only one thread may use it at a time.
class GINGHAM_API GraphBuilder {
 public:
  /// The version of ONNX's default domain that defines the operations.
  static constexpr int64_t kOpset = 24;

  /// One size of a shape: a number, -1 for a free size, or the name of a free size.
  struct Size {
    template <std::integral T>
    Size(T number) : value(static_cast<int64_t>(number)) {}
    Size(const char* name) : name(name) {}
    /// Operations are checked as if the size were `example`. With 0, the builder chooses one.
    Size(std::string name, int64_t example = 0) : name(std::move(name)), example(example) {}

    int64_t value = -1;
    std::string name;
    int64_t example = 0;
  };

  /// A tensor in the graph.
  class GINGHAM_API Value {
   public:
    /// Stands for an omitted input.
    Value() = default;
    explicit operator bool() const { return info_ != nullptr; }

    /// Its name in the graph, its type, its shape, and for each axis the name of a free size or nothing.
    const TensorInfo& info() const;
    DType dtype() const { return info().dtype; }
    /// -1 for a size that is free, or that depends on free sizes or on data.
    const Shape& shape() const { return *info().shape; }

   private:
    friend class GraphBuilder;
    std::shared_ptr<const TensorInfo> info_;
  };
  using Values = std::vector<Value>;

  /// Builds the subgraph of an If, a Loop or a Scan from the inputs that ONNX gives it, and returns its
  /// outputs. op() calls it once. It may use outer values, but its own cannot be used after it returns.
  using Body = std::function<Values(const Values&)>;

  /// An integer, a float, a text, a list of one of those, a type, a tensor or a subgraph.
  struct Attribute {
    using Variant = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                                 std::vector<std::string>, DType, Tensor, Body>;

    template <std::integral T>
    Attribute(T number) : value(static_cast<int64_t>(number)) {}
    template <std::floating_point T>
    Attribute(T number) : value(static_cast<float>(number)) {}
    template <std::integral T>
    Attribute(std::initializer_list<T> list) : value(std::vector<int64_t>(list.begin(), list.end())) {}
    template <std::floating_point T>
    Attribute(std::initializer_list<T> list) : value(std::vector<float>(list.begin(), list.end())) {}
    template <typename T>
      requires(!std::is_arithmetic_v<T> && std::constructible_from<Variant, T>)
    Attribute(T other) : value(std::move(other)) {}

    Variant value;
  };
  using Attributes = std::map<std::string, Attribute>;
  using Outputs = std::vector<std::pair<std::string, Value>>;

  explicit GraphBuilder(std::string name = "graph");

  /// The model takes its inputs in the order of these calls. Sizes of one name must be equal in a run.
  Value input(const std::string& name, DType dtype, const std::vector<Size>& shape);

  /// The model shares the tensor's memory. A Tensor::view() must therefore have an owner, or outlive it.
  Value constant(Tensor tensor);
  /// A constant that Model::weights() lists, and that a session can be told to treat as a parameter.
  Value weight(const std::string& name, Tensor tensor);
  /// A weight that every session may change between runs, without compiling again.
  Value parameter(const std::string& name, Tensor tensor);

  /// What a tensor that lasts between runs holds at the start of a run: `initial` in a session's first.
  Value state(const std::string& name, Tensor initial);
  /// Makes `value`, which must have the state's type and shape, the state of the next run, even if no output
  /// depends on it. The last assignment counts. It cannot be inside a Body.
  void assign(const Value& state, const Value& value);

  /// Adds an operation and returns its first output. `kind` is an ONNX operator, after its domain if that is
  /// not the default one: "Conv", "com.microsoft.FastGelu".
  Value op(const std::string& kind, const Values& inputs, const Attributes& attributes = {});
  /// The same with `count` outputs. With 0, there are as many as the Body gives, or else one.
  Values op(const std::string& kind, const Values& inputs, const Attributes& attributes, int count);

  /// The same tensor, with sizes that the caller knows and the builder could not infer. -1 leaves a size as
  /// it is. This informs later calls only: runs do not check it.
  Value assume_shape(const Value& value, const std::vector<Size>& shape);

  /// Starts the names of the operations that follow, which errors and reports show. It is usually the name of
  /// a layer.
  void set_label(std::string label);
  const std::string& label() const;

  /// The model of these named outputs. Operations that neither they nor an assignment need are left out. The
  /// builder can go on, and build again.
  Model build(const Outputs& outputs) const;
  /// The same model as the bytes of an ONNX file. Other runtimes can read it unless it has states.
  std::string to_onnx(const Outputs& outputs) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gingham
