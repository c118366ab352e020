#pragma once

#include "codegen/kernel.h"

namespace gingham::codegen {

/// A scalar or a vector type.
struct ValueType {
  DType element;
  int64_t lanes = 1;
};

/// How one language spells what the printer says. Operands are names, literals or in parentheses; offsets
/// need not be.
class Dialect {
 public:
  using Text = std::string;
  virtual ~Dialect() = default;

  virtual Text type(ValueType type) const = 0;
  /// The suffix of a literal.
  virtual std::string_view suffix(DType type) const = 0;
  /// A vector from one scalar, or from one for each lane.
  virtual Text vector(ValueType type, const std::vector<Text>& lanes) const = 0;
  virtual Text swizzle(const Text& vector, const std::vector<int64_t>& lanes) const = 0;
  virtual Text convert(ValueType to, const Text& value) const = 0;
  virtual Text reinterpret(ValueType to, DType from, const Text& value) const = 0;
  /// The format of an operation whose last operand has this type.
  virtual std::string_view spelling(ir::Op op, ValueType operand, bool vector_condition) const = 0;

  /// Neighbouring elements of array `id`. `aligned` promises an offset that is a multiple of `lanes`.
  virtual Text load(int id, const Array& array, const Text& offset, int64_t lanes, bool aligned) const = 0;
  /// An expression, or several joined by commas. `value` is a name.
  virtual Text store(int id, const Array& array, const Text& offset, const Text& value, int64_t lanes,
                     bool aligned) const = 0;
  virtual Text prefetch(int id, const Text& offset) const = 0;
  virtual std::string_view barrier() const = 0;
  /// What goes before the type of a float temporary, so that the driver keeps its arithmetic as written.
  virtual std::string_view exact() const = 0;

  /// The head of a loop that is expected to run `trips` times.
  virtual Text loop(const Text& counter, const Text& begin, const Text& end, int64_t /*trips*/) const {
    return "for (int " + counter + " = " + begin + "; " + counter + " < " + end + "; ++" + counter + ")";
  }

  /// The whole file around the statements. It defines the arrays a<N>, the scalars under the given names, and
  /// `group` and `thread`.
  virtual Text file(const Kernel& kernel, const std::vector<Text>& scalars, const Text& body,
                    const ir::Target& target) const = 0;
};

const Dialect& opencl_dialect(bool cpu);
const Dialect& glsl_dialect();

}  // namespace gingham::codegen
