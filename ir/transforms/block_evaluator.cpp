#include "ir/transforms/block_evaluator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "ir/elements.h"
#include "ir/index/algebra.h"
#include "ir/index/index_map.h"
#include "ir/index/symbols.h"
#include "ir/transforms/rewrite.h"

namespace gingham::ir {
namespace {

/// Elements of a weighted sum that stay in registers.
constexpr int64_t kStrip = 16;

double read_float(const std::byte* first, int64_t offset) {
  float element;
  std::memcpy(&element, first + 4 * offset, 4);
  return element;
}

}  // namespace

BlockEvaluator::BlockEvaluator(const Axes& outer, const Axes& inner, const Expr& body,
                               const KnownTensors& tensors)
    : outer_(outer), inner_(inner), size_(size_hint(points(inner))), tensors_(tensors) {
  result_ = add(body);
  spread(result_);
}

const Scalar* BlockEvaluator::run(const Shape& point) {
  uint64_t moved = point_ ? 0 : ~uint64_t{0};
  for (size_t i = 0; point_ && i < point.size(); ++i) moved |= uint64_t{point[i] != (*point_)[i]} << (i + 1);
  point_ = point;
  for (Instruction& instruction : instructions_) {
    if (!(instruction.axes & moved)) continue;
    execute(instruction);
    if (!instruction.varies) std::ranges::fill(instruction.values, instruction.values[0]);
  }
  return instructions_[result_].values.data();
}

bool BlockEvaluator::varies(const Expr& expr) const {
  return std::ranges::any_of(inner_, [&](const Axis& axis) { return uses(expr, axis); });
}

size_t BlockEvaluator::add(const Expr& expr) {
  if (const auto found = places_.find(expr.hash()); found != places_.end()) return found->second;
  Instruction instruction{expr};
  if (expr.op() == Op::Variable) {
    add_variable(instruction);
  } else if (expr.op() == Op::Load) {
    add_load(instruction);
  } else if (!add_weighted_sum(instruction)) {
    for (const Expr& arg : expr.args()) instruction.args.push_back(add(arg));
  }
  for (const size_t arg : instruction.args) {
    instruction.axes |= instructions_[arg].axes;
    instruction.varies |= instructions_[arg].varies;
  }
  if (instruction.varies) {
    instruction.values.resize(size_);
    if (instruction.kind == Instruction::Kind::Load) spread(instruction.args[1]);
    if (instruction.kind == Instruction::Kind::Plain) {
      for (const size_t arg : instruction.args) spread(arg);
    }
  }
  instructions_.push_back(std::move(instruction));
  return places_[expr.hash()] = instructions_.size() - 1;
}

void BlockEvaluator::add_variable(Instruction& instruction) const {
  const auto is_it = [&](const Expr& axis) { return axis == instruction.expr; };
  const auto inner = std::ranges::find_if(inner_, is_it);
  if (inner == inner_.end()) {
    instruction.axes |= uint64_t{2} << (std::ranges::find_if(outer_, is_it) - outer_.begin());
    return;
  }
  instruction.varies = true;
  const int64_t repeats = size_hint(points({inner + 1, inner_.end()})), extent = size_hint(inner->extent());
  instruction.values.resize(size_);
  for (auto place = instruction.values.begin(); place != instruction.values.end();) {
    for (int64_t value = 0; value < extent; ++value) place = std::fill_n(place, repeats, Scalar{value});
  }
}

void BlockEvaluator::add_load(Instruction& instruction) {
  const Value source = loaded(instruction.expr);
  const Dims& index = instruction.expr.args();
  const Linear offset(flatten_index(index, source.shape()));
  Linear base(offset.constant), within;
  for (const auto& [atom, coefficient] : offset.terms) (varies(atom) ? within : base).add(atom, coefficient);
  const int64_t down = coefficient_of(within.expr(), inner_.front()).value_or(0),
                across = coefficient_of(within.expr(), inner_.back()).value_or(0);
  instruction.kind = Instruction::Kind::Load;
  instruction.tensor = &tensors_.at(source);
  instruction.fetches = std::ranges::count(instructions_, instruction.tensor, &Instruction::tensor) == 0;
  instruction.short_step = down > 0 && down < across ? down : 0;
  instruction.args = {add(base.expr()), add(within.expr()), add(inside(index, source.shape()))};
}

bool BlockEvaluator::add_weighted_sum(Instruction& instruction) {
  if (instruction.expr.op() != Op::Add || !is_float(instruction.expr.type()) || size_ < kStrip) return false;
  std::vector<Expr> terms{instruction.expr};
  while (terms.back().op() == Op::Add) {
    const Expr sum = terms.back();
    terms.back() = sum.arg(1);
    terms.push_back(sum.arg(0));
  }
  const auto is_weighted = [&](const Expr& term) {
    return term.op() == Op::Mul && varies(term.arg(0)) && !varies(term.arg(1));
  };
  if (!std::ranges::all_of(terms, is_weighted)) return false;
  instruction.kind = Instruction::Kind::WeightedSum;
  for (size_t i = terms.size(); i-- > 0;)
    instruction.args.insert(instruction.args.end(), {add(terms[i].arg(0)), add(terms[i].arg(1))});
  return true;
}

const Scalar* BlockEvaluator::arg(const Instruction& instruction, size_t i) const {
  return instructions_[instruction.args[std::min(i, instruction.args.size() - 1)]].values.data();
}

void BlockEvaluator::execute(Instruction& instruction) const {
  if (instruction.kind == Instruction::Kind::Load) return load(instruction);
  if (instruction.kind == Instruction::Kind::WeightedSum) return sum(instruction);
  const int64_t count = instruction.varies ? size_ : 1;
  Scalar* __restrict out = instruction.values.data();
  const Expr& expr = instruction.expr;
  const auto on_reals = [&](const auto& operation) {
    const Scalar *a = arg(instruction, 0), *b = arg(instruction, 1);
    for (int64_t i = 0; i < count; ++i) out[i].real = operation(a[i].real, b[i].real);
  };
  if (expr.op() == Op::Literal) {
    out[0] = expr->value;
  } else if (expr.op() == Op::Variable) {
    if (!instruction.varies) out[0].integer = (*point_)[std::bit_width(instruction.axes) - 2];
  } else if (expr.op() == Op::Linear) {
    std::fill_n(out, count, expr->value);
    for (size_t term = 0; term < instruction.args.size(); ++term) {
      const Scalar* a = arg(instruction, term);
      const int64_t factor = expr->coefficients[term];
      for (int64_t i = 0; i < count; ++i) out[i].integer += a[i].integer * factor;
    }
  } else if (is_float(expr.type()) && expr.op() == Op::Mul) {
    on_reals(std::multiplies{});
  } else if (is_float(expr.type()) && expr.op() == Op::Add) {
    on_reals(std::plus{});
  } else if (expr.op() == Op::Select) {
    const Scalar *a = arg(instruction, 0), *b = arg(instruction, 1), *c = arg(instruction, 2);
    for (int64_t i = 0; i < count; ++i) out[i] = a[i].integer ? b[i] : c[i];
  } else {
    const Scalar *a = arg(instruction, 0), *b = arg(instruction, 1), *c = arg(instruction, 2);
    for (int64_t i = 0; i < count; ++i) {
      const std::array operands{a[i], b[i], c[i]};
      out[i] =
          evaluate(expr.op(), expr.type(), expr.args().back().type(), {operands.data(), expr.args().size()});
    }
  }
}

void BlockEvaluator::load(Instruction& instruction) const {
  const Tensor& tensor = *instruction.tensor;
  const int64_t count = instruction.varies ? size_ : 1, base = arg(instruction, 0)->integer;
  const Scalar *within = arg(instruction, 1), *masks = arg(instruction, 2);
  const bool masked = instructions_[instruction.args[2]].varies;
  Scalar* __restrict out = instruction.values.data();
  if (tensor.dtype() != DType::Float32 || masked || !masks->integer) {
    for (int64_t i = 0; i < count; ++i) {
      out[i] = masks[masked ? i : 0].integer ? element_of(tensor, base + within[i].integer) : Scalar{};
    }
    return;
  }
  const std::byte* first = tensor.bytes().data();
  const int64_t step = instruction.short_step;
  if (step == 0) {
    for (int64_t i = 0; i < count; ++i) out[i].real = read_float(first, base + within[i].integer);
    return;
  }
  // In the source's order. That is more runs than a core follows by itself, so the next block's are asked
  // for.
  const int64_t rows = *inner_.front().extent().as_integer(), columns = count / rows;
  constexpr int64_t kLine = 16;
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t start = base + within[column].integer;
    const int64_t ahead = start + rows * step,
                  end = std::min(ahead + rows * std::min(step, kLine), tensor.size());
    for (int64_t offset = ahead; instruction.fetches && offset < end; offset += kLine)
      __builtin_prefetch(first + 4 * offset, 0, 2);
    for (int64_t row = 0; row < rows; ++row)
      out[row * columns + column].real = read_float(first, start + row * step);
  }
}

void BlockEvaluator::sum(Instruction& instruction) const {
  std::vector<std::pair<const Scalar*, double>> terms;
  terms.reserve(instruction.args.size() / 2);
  for (size_t i = 0; i < instruction.args.size(); i += 2)
    terms.emplace_back(arg(instruction, i), arg(instruction, i + 1)->real);
  using Pair = double __attribute__((vector_size(16)));
  for (int64_t next = 0; next < size_; next += kStrip) {
    const int64_t start = std::min(next, size_ - kStrip);
    std::array<Pair, kStrip / 2> sums;
    sums.fill(Pair{-0.0, -0.0});
    for (const auto& [values, weight] : terms) {
      for (size_t i = 0; i < sums.size(); ++i) {
        Pair pair;
        std::memcpy(&pair, values + start + 2 * i, sizeof pair);
        sums[i] += pair * weight;
      }
    }
    std::memcpy(static_cast<void*>(&instruction.values[start]), sums.data(), sizeof sums);
  }
}

}  // namespace gingham::ir
