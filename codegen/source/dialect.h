#pragma once

#include "codegen/lower/kernel.h"

namespace gingham::codegen {

/// A scalar or a vector type.
struct ValueType {
  DType element;
  int64_t lanes = 1;
};

/// Neighbouring elements of array `id`.
struct Access {
  int id;
  const Array& array;
  ir::Expr offset;
  int64_t lanes;
  /// The offset is known to be a multiple of `lanes`.
  bool aligned;
  /// Spells the offset, or what a dialect derives from it. Dividing it here rather than in the text leaves
  /// sums that drivers fold into their addresses.
  std::function<std::string(const ir::Expr&)> text;
};

/// The syntax of one kernel language, for the printer. Operands are names, literals or in parentheses;
/// offsets need not be.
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
  /// A sum, difference or product of signed integers that wraps around.
  virtual Text wrapping(ir::Op op, ValueType type, const Text& a, const Text& b) const = 0;

  virtual Text load(const Access& access) const = 0;
  /// An expression, or several joined by commas. `value` is a name.
  virtual Text store(const Access& access, const Text& value) const = 0;
  /// Aligned float16 elements as a vector of words, and such a vector's floats.
  virtual Text load_words(const Access& access) const = 0;
  virtual Text widen(const Text& words, int64_t lanes) const = 0;
  /// Stores such words as they are. In GLSL the array is a local one.
  virtual Text store_words(const Access& access, const Text& words) const = 0;
  /// The format of a call on an element and a value.
  virtual std::string_view atomic(ir::Op op) const = 0;
  virtual Text prefetch(int id, const Text& offset) const = 0;
  virtual std::string_view barrier(bool subgroup) const = 0;
  virtual Text shuffle(DType type, const Text& value, int64_t distance) const = 0;
  virtual Text matrix_move(const MatrixMove& move, Matrix use, const Access& place) const = 0;
  /// `left` and `right` are the moves that loaded the factors.
  virtual Text matrix_product(int sum, const MatrixMove& left, const MatrixMove& right) const = 0;
  /// The line or the words before a loop that is to be unrolled.
  virtual std::string_view unroll() const = 0;
  /// What goes before the type of a float temporary, so that the driver keeps its arithmetic as written.
  virtual std::string_view exact() const = 0;

  /// The head of a loop that is expected to run `trips` times.
  virtual Text loop(const Text& counter, const Text& begin, const Text& end, int64_t /*trips*/) const {
    return "for (int " + counter + " = " + begin + "; " + counter + " < " + end + "; ++" + counter + ")";
  }

  /// The whole file around the statements. It defines the arrays a<N>, the matrices m<N>, the scalars under
  /// the given names, and `group` and `thread`.
  virtual Text file(const Kernel& kernel, const std::vector<Text>& scalars, const Text& body,
                    const ir::Target& target) const = 0;
};

const Dialect& opencl_dialect(bool cpu);
const Dialect& glsl_dialect();

/// A float, or four or eight, as the nearest values of float16. For GPUs.
std::string opencl_rounded_to_half(const std::string& value, int64_t lanes);

}  // namespace gingham::codegen
