#include "codegen/partition/batch.h"

#include <algorithm>
#include <utility>

#include "codegen/partition/parallel_axes.h"
#include "codegen/stage.h"
#include "ir/build.h"
#include "ir/index/index_map.h"
#include "ir/reference.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::codegen {
namespace {

using Place = std::optional<RowPlace>;

bool has_symbol(const Expr& expr) { return !find_all(expr, Op::Symbol).empty(); }
bool has_symbol_in(const Dims& exprs) { return std::ranges::any_of(exprs, has_symbol); }

[[noreturn]] void refuse(const Value& value) {
  const std::string& origin = value.node().origin;
  fail("{} does not treat the rows of a batch independently",
       origin.empty() ? "the model" : fmt::format("layer '{}'", origin));
}

/// The divisors of `number`, the largest first.
std::vector<int64_t> strides_within(int64_t number) {
  std::vector<int64_t> strides;
  for (int64_t low = 1; low * low <= number; ++low) {
    if (number % low == 0) strides.insert(strides.end(), {low, number / low});
  }
  std::ranges::sort(strides, std::greater());
  return strides;
}

/// Tries a condition at every point, if it reads only constants. Exporters write the indices of a fixed batch
/// out as tables.
bool always_holds(const Expr& condition) {
  constexpr double kMostPoints = 1 << 24;
  const Axes axes = other_axes(condition, {});
  double count = 1;
  for (const Axis& axis : axes) count *= real(size_hint(axis.extent()));
  if (count > kMostPoints) return false;
  const Value everywhere = compute({}, Reduction{Reducer::Min, axes, cast(DType::Int32, condition)});
  const auto varies = [](const auto& node) {
    return Value(node).template as<Input>() || !node->steps.empty();
  };
  return std::ranges::none_of(topological_order({everywhere}), varies) &&
         evaluate(Graph{{}, {everywhere}}, {})[0].integer(0) == 1;
}

/// Follows the rows from the inputs through each node.
class BatchAxisAnalysis {
 public:
  explicit BatchAxisAnalysis(const Batch& batch) : batch_(batch), free_(has_symbol(batch.rows)) {
    for (const Value& input : batch.inputs) places_[input] = {};
  }

  std::vector<Place> follow(const Values& outputs) {
    for (const auto& node : topological_order(outputs)) add(node);
    return map_to_vector(outputs, [&](const Value& output) { return place_of(output); });
  }

 private:
  void add(const std::shared_ptr<const Node>& node) {
    const Value value(node);
    if (value.as<Input>() || value.as<Constant>()) return;
    if (const auto* formula = value.as<Compute>()) return add_compute(value, *formula);
    if (const auto* scatter = value.as<Scatter>()) return add_scatter(value, *scatter);
    if (!bodies_of(*node).empty()) return add_control(results(node));
    for (const Value& operand : node->operands) {
      const Place place = place_of(operand);
      if (!place) continue;
      if (value.as<Host>() || place->dim == serial_axis(value)) refuse(value);
      places_[value] = *place;
    }
  }

  void add_compute(const Value& value, Compute formula) {
    const auto is_counter = [&](const Value& operand) { return contains(batch_.counters, operand); };
    if (free_ && std::ranges::any_of(value.node().operands, is_counter)) {
      places_[value] = find_place(value, formula.axes, {});
      return;
    }
    formula.body = inline_formulas(formula.body);
    if (has_symbol_in(extents(formula.reduced))) refuse(value);
    if (!is_affected(formula.axes, {formula.body})) return;
    if (formula.reducer || !row_indices({formula.body}).empty()) {
      places_[value] = find_place(value, formula.axes, {formula.body});
    } else {
      formulas_.emplace(value, std::move(formula));
    }
  }

  void add_scatter(const Value& value, const Scatter& scatter) {
    const Place base = place_of(value.node().operands[0]);
    const Expr update = inline_formulas(scatter.update);
    Dims index;
    for (const Expr& coordinate : scatter.index) index.push_back(inline_formulas(coordinate));
    if (!base && !is_affected(scatter.axes, index + Dims{update})) return;
    if (!base && (value.rank() == 0 || value.dim(0) != batch_.rows)) refuse(value);
    places_[value] = base.value_or(RowPlace{});
    // A point must write to its own row, just as it must read from it.
    find_place(value, scatter.axes, {value.at(index), update});
  }

  void add_control(const Values& results) {
    const Node& node = results[0].node();
    const Loop* loop = results[0].as<Loop>();
    if (loop ? has_symbol(loop->step.extent()) : place_of(node.operands[0]).has_value()) refuse(results[0]);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Place place = place_of(node.operands[i]);
      for (const Value& parameter : place ? parameters_for(node, i) : Values{}) places_[parameter] = *place;
    }
    if (loop && !free_) place_carried_values(results, *loop);
    for (const Graph* body : bodies_of(node)) {
      const std::vector<Place> places = follow(body->outputs);
      for (int i = 0; i < std::ssize(results); ++i) {
        const bool carried = loop && i < loop->carried;
        Place place = carried ? place_of(body->inputs[i]) : places[i];
        if (places[i] && places[i] != place) refuse(results[0]);
        if (!place) continue;
        if (loop && !carried) ++place->dim;
        if (places_.emplace(results[i], *place).first->second != place) refuse(results[0]);
      }
    }
  }

  /// In a batch of a fixed size, a loop's initial state is a constant that has rows only after a trip.
  void place_carried_values(const Values& results, const Loop& loop) {
    const ParallelAxes rows(results);
    for (const Value& parameter : loop.body.inputs) {
      const Place place = place_of(parameter);
      const int axis = place ? rows.axes_of(parameter)[place->dim] : ParallelAxes::kNone;
      for (int i = 0; i < loop.carried && axis != ParallelAxes::kNone; ++i) {
        const std::vector<int> axes = rows.axes_of(loop.body.inputs[i]);
        if (const auto same = std::ranges::find(axes, axis); same != axes.end())
          places_.emplace(loop.body.inputs[i],
                          RowPlace{static_cast<int>(same - axes.begin()), place->stride});
      }
    }
  }

  Place place_of(const Value& value) const {
    if (const auto found = formulas_.find(value); found != formulas_.end())
      return find_place(value, found->second.axes, {found->second.body});
    const auto found = places_.find(value);
    return found == places_.end() ? Place() : found->second;
  }

  Expr inline_formulas(const Expr& expr) const {
    if (formulas_.empty()) return expr;
    return load_replacement([&](const Value& source, const Dims& index) -> std::optional<Expr> {
      const auto found = formulas_.find(source);
      return found == formulas_.end() ? std::nullopt : std::optional(inlined(found->second, index));
    })(expr);
  }

  /// The indices by which `exprs` read tensors along their rows.
  Dims row_indices(const Dims& exprs) const {
    Dims indices;
    for (const Expr& expr : exprs) {
      for (const Expr& load : find_all(expr, Op::Load)) {
        if (const auto found = places_.find(loaded(load)); found != places_.end())
          indices.push_back(load.arg(found->second.dim));
      }
    }
    return indices;
  }

  bool is_affected(const Axes& axes, const Dims& exprs) const {
    return !row_indices(exprs).empty() || has_symbol_in(exprs + extents(axes));
  }

  /// The place among `axes` such that `exprs` stay within the row of their point.
  RowPlace find_place(const Value& value, const Axes& axes, const Dims& exprs) const {
    if (std::ranges::count_if(extents(axes), has_symbol) > 1) refuse(value);
    const Dims indices = row_indices(exprs);
    for (int dim = 0; dim < std::ssize(axes); ++dim) {
      const Axis& axis = axes[dim];
      const int64_t others = (axis.extent() / batch_.rows).as_integer().value_or(0);
      if (batch_.rows * others != axis.extent() || (!indices.empty() && !uses(indices[0], axis))) continue;
      for (const int64_t stride : strides_within(others)) {
        const auto digit = [](int64_t count) { return count == 1 ? Expr(0) : Expr(Axis(count)); };
        const Axis row = others == 1 ? axis : Axis(batch_.rows);
        const Expr position = (digit(others / stride) * batch_.rows + row) * stride + digit(stride);
        if (stay_in_row(others == 1 ? exprs : substitution({axis}, {position})(exprs), row))
          return {dim, stride};
      }
    }
    refuse(value);
  }

  bool stay_in_row(Dims pending, const Axis& row) const {
    bool stays = true;
    while (stays && !pending.empty()) {
      const Expr next = take_last(pending);
      visit(next, [&](const Expr& part) {
        if (free_ && (part == row || part.op() == Op::Symbol)) stays = false;
        const auto found = part.op() == Op::Load ? places_.find(loaded(part)) : places_.end();
        if (found == places_.end()) return stays;
        const auto [dim, stride] = found->second;
        Dims index = part.args();
        const Expr along = std::exchange(index[dim], 0);
        if (along != row || stride != 1) {
          const Expr source = along / stride % batch_.rows;
          stays &= source == row || (!free_ && along->has_loads && always_holds(eq(source, row)));
          index.insert(index.end(), {along % stride, along / stride / batch_.rows});
        }
        append(pending, index);
        return false;
      });
    }
    return stays;
  }

  const Batch& batch_;
  bool free_;
  std::unordered_map<Value, RowPlace> places_;
  /// Tensors that depend on the number of rows but on none of their elements, such as shapes, ranges and
  /// broadcasts. Whether they do harm shows where they are read.
  std::unordered_map<Value, Compute> formulas_;
};

}  // namespace

std::vector<std::optional<RowPlace>> follow_rows(const Values& outputs, const Batch& batch) {
  return BatchAxisAnalysis(batch).follow(outputs);
}

}  // namespace gingham::codegen
