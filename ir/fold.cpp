#include "ir/fold.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/build.h"
#include "ir/index_map.h"
#include "ir/reference.h"
#include "ir/rewrite.h"
#include "support/halves.h"
#include "support/numbers.h"
#include "support/parallel.h"

namespace gingham::ir {
namespace {

constexpr int64_t kLongestRow = 256;
/// An operand is computed once if it is smaller than this, or read several times over. Any other is computed
/// where it is read, so that no copy of it is held.
constexpr int64_t kLargestCopy = 1 << 16;

using Tensors = std::unordered_map<Value, Tensor>;

/// An expression as instructions on rows along the last axis. An instruction runs again only when an axis
/// that it depends on has moved, and on one element when it is the same along the row.
class RowProgram {
 public:
  RowProgram(const Axes& axes, const Expr& body, const Tensors& tensors) : axes_(axes), tensors_(tensors) {
    result_ = add(body);
  }

  /// The row of `length` elements that starts at `point`.
  const Scalar* run(const Shape& point, int64_t length) {
    uint64_t moved = previous_.empty() || length != length_ ? ~uint64_t{0} : 0;
    for (size_t i = 0; i < previous_.size(); ++i) moved |= uint64_t{point[i] != previous_[i]} << (i + 1);
    previous_ = point;
    length_ = length;
    for (Instruction& instruction : instructions_) {
      if (instruction.axes & moved) execute(instruction);
    }
    return instructions_[result_].row.data();
  }

 private:
  struct Instruction {
    Expr expr;
    std::vector<size_t> args;
    /// Bit 0, and bit i + 1 for each axis i that it depends on.
    uint64_t axes = 1;
    bool varies = false;
    /// Whether a reader needs the whole row even if it is one value.
    bool spread = false;
    const Tensor* tensor = nullptr;
    /// A Load's step along the row, when its offset is linear in the last axis.
    std::optional<int64_t> stride;
    std::vector<Scalar> row = std::vector<Scalar>(kLongestRow);
  };

  size_t add(const Expr& expr) {
    if (const auto found = places_.find(expr.hash()); found != places_.end()) return found->second;
    Instruction instruction{expr};
    if (expr.op() == Op::Variable) {
      instruction.axes |= uint64_t{2} << expr->value.integer;
      instruction.varies = expr == axes_.back();
    } else if (expr.op() == Op::Load) {
      const Value source = loaded(expr);
      const Expr offset = flatten_index(expr.args(), source.shape());
      instruction.tensor = &tensors_.at(source);
      instruction.stride = coefficient_of(offset, axes_.back());
      instruction.args = {add(offset - axes_.back() * instruction.stride.value_or(0)),
                          add(inside(expr.args(), source.shape()))};
      if (instruction.stride.value_or(0) != 0) instruction.args.push_back(add(axes_.back()));
    } else {
      for (const Expr& arg : expr.args()) instruction.args.push_back(add(arg));
    }
    for (const size_t arg : instruction.args) {
      instruction.axes |= instructions_[arg].axes;
      instruction.varies |= instructions_[arg].varies;
    }
    if (instruction.varies && !is_plain_load(instruction)) {
      for (const size_t arg : instruction.args) instructions_[arg].spread = true;
    }
    instructions_.push_back(std::move(instruction));
    return places_[expr.hash()] = instructions_.size() - 1;
  }

  bool is_plain_load(const Instruction& instruction) const {
    return instruction.stride && instruction.expr.type() == DType::Float32 &&
           instructions_[instruction.args[1]].expr.is(1);
  }

  void execute(Instruction& instruction) {
    const int64_t count = instruction.varies ? length_ : 1;
    Scalar* __restrict out = instruction.row.data();
    const auto arg = [&](size_t i) {
      return instructions_[instruction.args[std::min(i, instruction.args.size() - 1)]].row.data();
    };
    const auto each = [&](const auto& element) {
      for (int64_t i = 0; i < count; ++i) out[i] = element(i);
    };
    const Expr& expr = instruction.expr;
    const auto on_reals = [&](const auto& operation) {
      each(
          [&, a = arg(0), b = arg(1)](int64_t i) { return Scalar{.real = operation(a[i].real, b[i].real)}; });
    };
    if (expr.op() == Op::Literal) {
      out[0] = expr->value;
    } else if (expr.op() == Op::Variable) {
      each([start = previous_[expr->value.integer]](int64_t i) { return Scalar{start + i}; });
    } else if (expr.op() == Op::Linear) {
      each([constant = expr->value](int64_t) { return constant; });
      for (size_t term = 0; term < instruction.args.size(); ++term) {
        each([&, a = arg(term), factor = expr->coefficients[term]](int64_t i) {
          return Scalar{out[i].integer + a[i].integer * factor};
        });
      }
    } else if (instruction.tensor) {
      load(instruction, arg(0), arg(1), each);
    } else if (is_float(expr.type()) && expr.op() == Op::Mul) {
      on_reals(std::multiplies{});
    } else if (is_float(expr.type()) && expr.op() == Op::Add) {
      on_reals(std::plus{});
    } else {
      each([&, a = arg(0), b = arg(1), c = arg(2)](int64_t i) {
        const std::array operands{a[i], b[i], c[i]};
        return evaluate(expr.op(), expr.type(), expr.args().back().type(),
                        {operands.data(), expr.args().size()});
      });
    }
    if (!instruction.varies && (instruction.spread || &instruction == &instructions_[result_]))
      std::fill_n(out + 1, length_ - 1, out[0]);
  }

  void load(const Instruction& instruction, const Scalar* offsets, const Scalar* masks,
            const auto& each) const {
    const Tensor& tensor = *instruction.tensor;
    const int64_t stride = instruction.stride.value_or(0), start = previous_.back();
    if (is_plain_load(instruction)) {
      each([first = tensor.bytes().data() + 4 * (offsets[0].integer + start * stride), stride](int64_t i) {
        float element;
        std::memcpy(&element, first + 4 * i * stride, 4);
        return Scalar{.real = element};
      });
      return;
    }
    each([&](int64_t i) {
      const int64_t offset = offsets[i].integer + (start + i) * stride;
      if (!masks[i].integer) return Scalar{};
      return is_float(tensor.dtype()) ? Scalar{.real = tensor.real(offset)} : Scalar{tensor.integer(offset)};
    });
  }

  const Axes& axes_;
  const Tensors& tensors_;
  std::vector<Instruction> instructions_;
  std::unordered_map<Hash, size_t> places_;
  size_t result_ = 0;
  Shape previous_;
  int64_t length_ = 0;
};

template <typename T>
void store_as(std::byte* out, const Scalar* row, int64_t length, const auto& convert) {
  for (int64_t i = 0; i < length; ++i) {
    const auto element = static_cast<T>(convert(row[i]));
    std::memcpy(out + i * sizeof(T), &element, sizeof(T));
  }
}

void store(DType from, DType to, std::span<std::byte> out, int64_t position, const Scalar* row,
           int64_t length) {
  std::byte* first = out.data() + position * bits(to) / 8;
  const auto integer = [](Scalar x) { return x.integer; };
  const auto real = [](Scalar x) { return x.real; };
  if (to == DType::Float32) return store_as<float>(first, row, length, real);
  if (to == DType::Float64) return store_as<double>(first, row, length, real);
  if (is_float(to)) {
    std::array<float, kLongestRow> singles;
    for (int64_t i = 0; i < length; ++i) singles[i] = static_cast<float>(row[i].real);
    return encode_16_bits(to, std::span(singles).first(length), first);
  }
  if (bits(to) == 64) return store_as<int64_t>(first, row, length, integer);
  if (bits(to) == 32 && from == DType::Int64) {
    return store_as<int32_t>(first, row, length,
                             [](Scalar x) { return std::clamp<int64_t>(x.integer, INT32_MIN, INT32_MAX); });
  }
  if (bits(to) == 32) return store_as<int32_t>(first, row, length, integer);
  if (bits(to) == 16) return store_as<int16_t>(first, row, length, integer);
  if (bits(to) == 8) return store_as<int8_t>(first, row, length, integer);
  for (int64_t i = position; i < position + length; ++i) {
    const auto half = static_cast<std::byte>(row[i - position].integer & 15);
    out[i / 2] = i % 2 ? out[i / 2] | half << 4 : half;
  }
}

/// The bits of the greatest finite magnitude, which order as the numbers do.
int32_t greatest_magnitude(const Scalar* row, int64_t length) {
  int32_t greatest = 0;
  for (int64_t i = 0; i < length; ++i) {
    const int32_t magnitude = std::bit_cast<int32_t>(static_cast<float>(row[i].real)) & 0x7fffffff;
    greatest = std::max(greatest, magnitude < 0x7f800000 ? magnitude : 0);
  }
  return greatest;
}

/// Says whether the stored type suits the range of the elements.
bool write_formula(const Compute& formula, const Tensors& tensors, DType stored, int64_t first,
                   std::span<std::byte> out) {
  constexpr int64_t kElementsPerTask = 1 << 18;
  const Axes axes = formula.axes.empty() ? Axes{Axis(0, 1)} : formula.axes;
  const Shape shape = typical(extents(axes));
  const int64_t count = std::min(std::ssize(out) * 8 / bits(stored), typical(points(axes)) - first);
  const bool narrowed = is_float(stored) && bits(stored) == 16 && stored != formula.body.type();
  std::vector<int32_t> greatest(std::max<int64_t>(gingham::ceil_div(count, kElementsPerTask), 0));
  parallel_for(greatest.size(), [&](size_t task) {
    RowProgram program(axes, formula.body, tensors);
    int64_t position = static_cast<int64_t>(task) * kElementsPerTask;
    const int64_t end = std::min(position + kElementsPerTask, count);
    Shape point = typical(unflatten_index(first + position, extents(axes)));
    int32_t own_greatest = 0;
    while (position < end) {
      const int64_t length = std::min({kLongestRow, shape.back() - point.back(), end - position});
      const Scalar* row = program.run(point, length);
      store(formula.body.type(), stored, out, position, row, length);
      if (narrowed) own_greatest = std::max(own_greatest, greatest_magnitude(row, length));
      position += length;
      point.back() += length;
      for (size_t i = point.size() - 1; i > 0 && point[i] == shape[i]; --i) {
        point[i] = 0;
        ++point[i - 1];
      }
    }
    greatest[task] = own_greatest;
  });
  const auto size = std::bit_cast<float>(greatest.empty() ? 0 : std::ranges::max(greatest));
  return size == 0 ||
         (std::isfinite(round_real(stored, size)) && (stored != DType::Float16 || size >= 0x1p-14F));
}

}  // namespace

void fold_into(const Value& value, DType stored, int64_t first, std::span<std::byte> out) {
  if (const Constant* constant = value.as<Constant>(); constant && stored == value.dtype()) {
    std::ranges::copy(constant->tensor.bytes().subspan(first * bits(stored) / 8, out.size()), out.begin());
    return;
  }
  Tensors tensors;
  std::unordered_map<Value, Compute> formulas;
  Rewriter expand = load_replacement([&](const Value& source, const Dims& index) {
    return formulas.contains(source) ? inlined(formulas.at(source), index) : source.at(index);
  });
  for (const auto& node : topological_order({value})) {
    const Value next(node);
    const Compute* compute = next.as<Compute>();
    if (!compute || compute->reducer) {
      tensors[next] = compute ? evaluate({{}, {next}}, {})[0] : next.as<Constant>()->tensor;
    } else if (next == value || typical(points(compute->axes)) >
                                    std::max(kLargestCopy, typical(product(value.shape())) * 2 / 3)) {
      formulas[next] = {.axes = compute->axes, .body = expand(compute->body)};
    } else {
      Tensor tensor = Tensor::uninitialized(next.dtype(), typical(next.shape()));
      write_formula({.axes = compute->axes, .body = expand(compute->body)}, tensors, next.dtype(), 0,
                    tensor.mutable_bytes());
      tensors[next] = std::move(tensor);
    }
  }
  Compute whole;
  for (const Expr& size : value.shape()) whole.axes.emplace_back(std::ssize(whole.axes), size);
  whole.body = expand(value.at(position(whole.axes)));
  if (!write_formula(whole, tensors, stored, first, out)) throw OutOfRange(value);
}

}  // namespace gingham::ir
