#pragma once

#include "frontend/onnx/file.h"
#include "ir/graph.h"
#include "ir/index/symbols.h"

// Infers the outputs of one node at a time. There are no rules per operator: the node is lowered over
// symbolic sizes, and the types of the results are read off.

namespace gingham::frontend::onnx {

/// What is known of a tensor before any run.
struct AbstractValue {
  /// Its sizes are expressions of the symbols of one TypeInference.
  ir::TensorType type;
  /// If it is a constant.
  std::optional<Tensor> constant;
  /// If it is small and follows from constants and shapes, as the result of Shape does.
  std::optional<std::vector<ir::Expr>> elements;
};
using AbstractValues = std::vector<AbstractValue>;

class TypeInference {
 public:
  /// Strides of up to 64, and most numbers of heads or groups, divide it.
  static constexpr int64_t kDefaultExample = 960;

  /// The symbol of a free size: the same for the same name, and a new one for no name. Lowering decides
  /// questions about sizes as if it were `example`.
  ir::Expr free_size(const std::string& name, int64_t example = kDefaultExample);

  /// The outputs of `node`, whose inputs and captures are in `operands`. Integer attributes that the operator
  /// reads as floats are converted in `node`. The time does not depend on the nodes before it.
  AbstractValues infer(Node& node, const Opsets& opsets,
                       const std::map<std::string, AbstractValue>& operands);

  /// What holds whichever of several lists of outputs a node gives. They must agree in types and ranks.
  AbstractValues join(const std::vector<AbstractValues>& cases);

  /// The type and the shape, with -1 and perhaps a name for each size that is not fixed.
  TensorInfo describe(const AbstractValue& value) const;

 private:
  std::shared_ptr<ir::Symbols> symbols_ = std::make_shared<ir::Symbols>();
  /// By the symbols' identities.
  std::vector<std::string> names_;
  std::map<std::string, ir::Expr> named_;
};

}  // namespace gingham::frontend::onnx
