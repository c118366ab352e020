#include "codegen/fusion/fuse.h"

#include <algorithm>
#include <list>
#include <utility>

#include "codegen/contraction.h"
#include "codegen/fusion/concatenation.h"
#include "codegen/fusion/group.h"
#include "codegen/memory/bindings.h"
#include "support/log.h"

namespace gingham::codegen {
namespace {

// All the limits in this file are estimates. Costs are instructions, as arithmetic_cost() counts them.

/// The most that a formula may cost to join a stage. A third of that may be inlined into its reader.
constexpr int kMostCost = 300;
/// The most for a formula that is inlined into a contraction's operand.
constexpr int kMostPrologueCost = 12;
/// The most for a formula that each of its readers computes again.
constexpr int kCheapCost = 2;
/// Reductions in one stage.
constexpr size_t kMostReductions = 4;

struct Usage {
  int readers = 0;
  /// How often its elements would be computed if it were inlined.
  double evaluations = 0;
  bool by_reduction = false, by_contraction = false;
  /// It must be in memory.
  bool pinned = false;
};

Compute copy_of(const Value& value) {
  const Axes axes = axes_for(value.shape());
  return {.axes = axes, .body = value.at(position(axes))};
}

class Fuser {
 public:
  Fuser(const Constants& constants, const Target& target, bool merge)
      : constants_(constants), target_(target), merge_(merge) {}

  Fused run(const Values& outputs) {
    const auto nodes = topological_order(outputs);
    for (const auto& node : nodes) count_uses(*node);
    for (const Value& output : outputs) {
      usage_[output].pinned = true;
      ++usage_[output].readers;
    }
    for (const auto& node : nodes) {
      const Value value(node);
      if (value.as<Input>() || constants_.contains(value)) continue;
      if (const Compute* compute = value.as<Compute>()) {
        add_compute(value, *compute);
      } else if (const Scatter* scatter = value.as<Scatter>()) {
        add_scatter(value, *scatter);
      } else {
        add_control(node);
      }
    }
    for (const Value& output : outputs) fused_.outputs.push_back(own_tensor(output));
    for (Step& step : steps_) {
      if (step.group) step.work = step.group->finish(stored_);
      if (!step.work) continue;
      if (Stage* stage = std::get_if<Stage>(&*step.work)) {
        if (stage->stores.empty() || points(stage->axes).is(0)) continue;
        stage->origins = std::move(step.origins);
      }
      fused_.steps.push_back(std::move(*step.work));
    }
    return std::move(fused_);
  }

 private:
  struct Step {
    std::optional<Group> group;
    std::optional<std::variant<Stage, Control>> work;
    std::vector<std::string> origins;
    int64_t rank = 0;
    bool read_by_others = false;
  };
  using StepRef = std::list<Step>::iterator;

  struct Inlined {
    Compute formula;
    std::vector<std::string> origins;
  };

  void count_uses(const Node& node) {
    const auto* compute = std::get_if<Compute>(&node.operation);
    for (const Value& operand : node.operands) {
      ++usage_[operand].readers;
      usage_[operand].pinned |= !compute;
    }
    if (!compute) return;
    const Axes all = compute->axes + compute->reduced;
    const bool contraction = is_contraction(*compute);
    for (const Expr& load : find_all(compute->body, Op::Load)) {
      Usage& usage = usage_[loaded(load)];
      usage.evaluations += static_cast<double>(count_hint(contraction ? used_axes(load, all) : all));
      usage.by_reduction |= compute->reducer.has_value();
      usage.by_contraction |= contraction;
    }
  }

  /// Writes out the inlined operands, and adds their layers to `origins`.
  Expr expand(const Expr& expr, std::vector<std::string>& origins) const {
    return load_replacement([&](const Value& source, const Dims& index) {
      const auto found = inlined_.find(source);
      if (found == inlined_.end()) return source.at(index);
      add_origins(origins, found->second.origins);
      return inlined(found->second.formula, index);
    })(expr);
  }

  /// Computes parts of a formula beforehand, until one kernel can bind all that it reads.
  void store_parts(Compute& formula, const std::string& origin) {
    const auto tensors = [](const Expr& expr) { return count_tensors(find_all(expr, Op::Load)); };
    while (tensors(formula.body) >= binding_budget(target_)) {
      std::optional<Expr> largest;
      size_t most = 1;
      visit(formula.body, [&](const Expr& part) {
        const size_t count = tensors(part);
        if (count > most && count < binding_budget(target_) && part.type() != DType::Index)
          std::tie(largest, most) = std::pair(part, count);
        return count > most;
      });
      if (!largest) return;
      const Axes axes = used_axes(*largest, formula.axes + formula.reduced);
      const Value stored = store_new({.axes = axes, .body = *largest}, origin);
      formula.body = replacement(*largest, stored.at(position(axes)))(formula.body);
    }
  }

  void add_compute(const Value& value, Compute formula) {
    const Usage usage = usage_[value];
    if (!formula.reducer && add_concatenation(value, formula, usage)) return;
    std::vector<std::string> origins;
    const bool was_contraction = is_contraction(formula);
    formula.body = expand(formula.body, origins);
    // A contraction would mask only one factor, and let a NaN in the other through.
    if (const Expr term = formula.body;
        !was_contraction && is_contraction(formula) && term.op() == Op::Select) {
      const Stage::Reduction sum{Reducer::Sum, {}, {term.arg(1)}};
      formula.body = masked_term(sum, term.arg(0))[0];
    }
    add_origins(origins, {value.node().origin});
    store_parts(formula, value.node().origin);
    const bool may_inline = merge_ && !formula.reducer && !usage.pinned &&
                            count_tensors(find_all(formula.body, Op::Load)) <= binding_budget(target_) / 3;
    const int cost = arithmetic_cost(formula.body);
    const double repeats = usage.evaluations / static_cast<double>(std::max<int64_t>(count_hint(value), 1));
    const bool read_once = usage.readers == 1 && repeats <= 1 && cost <= kMostCost / 3;
    const auto keep_inline = [&] { inlined_[value] = {formula, origins}; };

    // Weights that are stored small are widened where they are read.
    if (!formula.reducer && !usage.pinned && constants_.derives_from_constants(value) &&
        cost <= kMostCost / 3)
      return keep_inline();
    if (may_inline && read_once && !usage.by_reduction) return keep_inline();
    if (join(value, formula, origins)) return;
    if (may_inline && read_once && (!usage.by_contraction || cost <= kMostPrologueCost)) return keep_inline();
    if (may_inline && cost <= kCheapCost && !usage.by_contraction && !usage.by_reduction)
      return keep_inline();
    start(value, formula, origins);
  }

  /// A concatenation is its producers writing into one tensor.
  bool add_concatenation(const Value& value, const Compute& formula, const Usage& usage) {
    // In elements. A concatenation up to this size is computed like any other formula.
    constexpr int64_t kSmall = 256;
    const size_t tensors = value.node().operands.size();
    const bool worth_it = usage.pinned || usage.by_reduction || usage.readers > 1 || tensors > 2 ||
                          std::ranges::any_of(value.node().operands,
                                              [&](const Value& part) { return usage_[part].readers > 1; });
    if (tensors < binding_budget(target_) / 3 && (!worth_it || count_hint(value) <= kSmall)) return false;
    std::vector<Part> parts = concatenated_parts(formula);
    if (parts.size() < 2) return false;
    // A dense block concatenates all its features anew for each layer. The last such tensor is the start of
    // this one.
    auto& [previous, previous_parts] = concatenations_[parts[0].value];
    const std::vector<Part> leading = std::exchange(previous_parts, parts);
    if (previous && leading.size() < parts.size() &&
        std::equal(leading.begin(), leading.end(), parts.begin())) {
      parts.erase(parts.begin() + 1, parts.begin() + std::ssize(leading));
      parts[0].value = previous;
    }
    const Value previous_value = std::exchange(previous, value);
    Values pieces;
    for (const Part& part : parts) {
      // A part that is no operand is a view, whose formula is written out here.
      const bool is_view = part.value != previous_value &&
                           std::ranges::count(value.node().operands, part.value) == 0 &&
                           part.value.as<Compute>();
      pieces.push_back(is_view ? store_new(*part.value.as<Compute>(), value.node().origin)
                               : own_tensor(part.value, value.node().origin));
      fused_.placements[pieces.back()] = {value, part.origin};
    }
    producers_[value] = append({}, pieces);
    return true;
  }

  void add_scatter(const Value& value, const Scatter& scatter) {
    const Value& base = value.node().operands[0];
    const bool reads_base = std::ranges::any_of(scatter.index + Dims{scatter.update},
                                                [&](const Expr& expr) { return reads(expr, base); });
    // The parts of a concatenation may have readers of their own.
    const bool in_place =
        usage_[base].readers == 1 && !reads_base && producers_.contains(base) && producers_.at(base)->group;
    Value start = base;
    if (!is_input(base, Input::Role::Donated)) {
      start =
          in_place ? own_tensor(base, value.node().origin) : store_new(copy_of(base), value.node().origin);
      fused_.placements[start] = {value, Dims(value.shape().size())};
    }

    // Points that differ in an axis which is itself a coordinate cannot collide, so those run in parallel.
    Stage stage{.ordered = true};
    Stage::Store store{value};
    Dims point;
    for (const Axis& axis : scatter.axes) {
      const bool apart =
          std::ranges::find(scatter.index, static_cast<const Expr&>(axis)) != scatter.index.end();
      point.push_back((apart ? stage.axes : store.inner).emplace_back(axis.extent()));
    }
    Rewriter rename = substitution(scatter.axes, point);
    store.index = rename(scatter.index);
    store.value = rename(scatter.update);
    if (scatter.reducer) store.value = merge(*scatter.reducer, {value.at(store.index)}, {store.value})[0];
    stage.stores = {store};
    Values operands = value.node().operands;
    operands[0] = start;
    if (reads_base) operands.push_back(base);
    Step step{.origins = {value.node().origin}};
    if (!points(scatter.axes).is(0)) step.work = stage;
    producers_[value] = append(std::move(step), operands);
  }

  void add_control(const std::shared_ptr<const Node>& node) {
    const Loop* loop = std::get_if<Loop>(&node->operation);
    Control control{node};
    for (const Value& operand : node->operands) {
      const bool carried = loop && std::ssize(control.operands) < loop->carried;
      const bool computed = (operand.as<Compute>() || operand.as<Scatter>()) && !constants_.contains(operand);
      // A loop overwrites its initial values.
      control.operands.push_back(carried    ? store_new(copy_of(operand), node->origin)
                                 : computed ? own_tensor(operand)
                                            : operand);
    }
    const StepRef step = append({.work = control}, control.operands);
    for (const Value& result : results(node)) producers_[result] = step;
  }

  /// A tensor with the value's elements whose place in memory is the caller's to decide: the value itself if
  /// no one has claimed it, else a copy.
  Value own_tensor(const Value& value, const std::string& origin = "") {
    const bool written_by_stages = (value.as<Compute>() || value.as<Scatter>()) && producers_.contains(value);
    if (!written_by_stages || !claimed_.insert(value).second) return store_new(copy_of(value), origin);
    stored_.insert(value);
    return value;
  }

  Value store_new(Compute formula, const std::string& origin) {
    const Value value = temporary(formula.body.type(), extents(formula.axes));
    std::vector<std::string> origins;
    formula.body = expand(formula.body, origins);
    add_origins(origins, {origin});
    if (!join(value, formula, origins)) start(value, formula, origins);
    stored_.insert(value);
    return value;
  }

  static Values operands_of(const Expr& body) {
    Values operands;
    for (const Expr& load : find_all(body, Op::Load)) operands.push_back(loaded(load));
    return operands;
  }

  void note_reads(StepRef reader, const Values& operands) {
    for (const Value& operand : operands) {
      const auto producer = producers_.find(operand);
      if (producer == producers_.end() || producer->second == reader) continue;
      stored_.insert(operand);
      producer->second->read_by_others = true;
    }
  }

  StepRef append(Step step, const Values& operands) {
    step.rank = ++ranks_;
    const auto added = steps_.insert(steps_.end(), std::move(step));
    note_reads(added, operands);
    return added;
  }

  void start(const Value& value, const Compute& formula, const std::vector<std::string>& origins) {
    producers_[value] =
        append({.group = Group(value, formula), .origins = origins}, operands_of(formula.body));
  }

  /// Why a formula that fits a group should still not join it.
  std::optional<std::string_view> objection(const Stage& stage, const Group::Fit& fit) const {
    std::vector<Expr> loads = stage.loads();
    std::ranges::copy(find_all(fit.body, Op::Load), std::back_inserter(loads));
    if (count_tensors(loads) + stage.stores.size() >
        std::min<size_t>(binding_budget(target_), target_.limits.bindings - 1))
      return "the kernel would bind too many tensors";
    if (arithmetic_cost(fit.body) > kMostCost) return "the kernel would be too long";
    if (fit.inner.empty() && !fit.formula.reducer) return {};

    if (stage.reductions.empty()) return "only a reduction's stage works along rows";
    const Stage::Reduction& first = stage.reductions[0];
    if (is_contraction(first.reducer, first.term[0], stage.axes))
      return "a contraction takes only an epilogue";
    if (is_contraction(fit.formula.reducer, fit.body, stage.axes)) return "a contraction is tiled on its own";
    const Expr row = points(fit.inner + fit.reduced);
    if (stage.reductions.size() >= kMostReductions || size_hint(row) > 2 * count_hint(first.axes))
      return "its rows are too unlike the stage's";
    // In elements. A longer row is better split among cores than fused.
    constexpr int64_t kLongRow = 1 << 14;
    if (size_hint(row) > kLongRow && count_hint(stage.axes) < target_.family.compute_units)
      return "few long rows would leave cores idle";
    // In terms. A longer sum must be split, which needs a stage of its own.
    constexpr int64_t kLongestSum = 1 << 16;
    const bool sums = loses_digits(fit.formula.reducer, fit.body.type()) ||
                      loses_digits(first.reducer, first.term[0].type());
    if (sums && !holds(max(row, points(first.axes)) < kLongestSum))
      return "its sums would be too long to be accurate";
    const int64_t limit = target_.limits.loop_iterations;
    const auto sweeps = static_cast<int64_t>(2 * (kMostReductions + binding_budget(target_)));
    if (limit > 0 && !holds(max(row, points(first.axes)) <= limit / sweeps))
      return "its loops would pass the driver's limit";
    return {};
  }

  /// Adds the formula to the group of one of its operands, the latest first.
  bool join(const Value& value, const Compute& formula, const std::vector<std::string>& origins) {
    if (!merge_) return false;
    std::vector<StepRef> sources;
    for (const Value& operand : operands_of(formula.body)) {
      const auto producer = producers_.find(operand);
      if (producer != producers_.end() && std::ranges::count(sources, producer->second) == 0)
        sources.push_back(producer->second);
    }
    std::ranges::sort(sources, std::greater{}, [](StepRef step) { return step->rank; });
    for (const StepRef step : sources) {
      // An earlier group can still be joined if it can move behind the others.
      if (!step->group || (step != sources[0] && step->read_by_others)) continue;
      const auto outcome = step->group->fit(formula);
      const Group::Fit* fit = std::get_if<Group::Fit>(&outcome);
      if (const auto refusal =
              fit ? objection(step->group->stage(), *fit) : std::get<std::string_view>(outcome)) {
        log_message(LogLevel::Debug, "'{}' is not fused with '{}': {}", value.node().origin,
                    step->origins.empty() ? "" : step->origins.back(), *refusal);
        continue;
      }
      if (step != sources[0]) {
        steps_.splice(steps_.end(), steps_, step);
        step->rank = ++ranks_;
      }
      step->group->add(value, *fit);
      add_origins(step->origins, origins);
      producers_[value] = step;
      note_reads(step, operands_of(formula.body));
      return true;
    }
    return false;
  }

  const Constants& constants_;
  const Target& target_;
  bool merge_;
  std::unordered_map<Value, Usage> usage_;
  std::unordered_map<Value, Inlined> inlined_;
  std::unordered_map<Value, StepRef> producers_;
  /// The latest concatenation that starts with each value.
  std::unordered_map<Value, std::pair<Value, std::vector<Part>>> concatenations_;
  std::unordered_set<Value> stored_, claimed_;
  std::list<Step> steps_;
  int64_t ranks_ = 0;
  Fused fused_;
};

}  // namespace

Fused fuse(const Values& outputs, const Constants& constants, const Target& target, bool merge) {
  return Fuser(constants, target, merge).run(outputs);
}

}  // namespace gingham::codegen
