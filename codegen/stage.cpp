#include "codegen/stage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "ir/build.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::codegen {

State Stage::Reduction::result() const {
  return map_to_vector(results, [](const Value& part) { return part(); });
}

std::vector<Expr> Stage::expressions() const {
  std::vector<Expr> all;
  for (const Reduction& reduction : reductions) append(all, reduction.term);
  for (const Store& store : stores) all.push_back(store.value);
  return all;
}

std::vector<Expr> Stage::loads() const {
  std::unordered_set<Expr> seen;
  for (const Reduction& reduction : reductions) {
    for (const Expr& part : reduction.result()) seen.insert(part);
  }
  std::vector<Expr> roots = expressions(), found;
  for (const Store& store : stores) append(roots, store.index);
  for (const Expr& root : roots) {
    visit(root, [&](const Expr& part) {
      if (!part->has_loads || !seen.insert(part).second) return false;
      if (part.op() == Op::Load) found.push_back(part);
      return true;
    });
  }
  return found;
}

bool Stage::stores_rows() const {
  return std::ranges::any_of(stores, [](const Store& store) { return !store.inner.empty(); });
}

void Stage::rewrite(Rewriter rewriter) {
  for (Reduction& reduction : reductions) reduction.term = rewriter(reduction.term);
  for (Store& store : stores) {
    store.index = rewriter(store.index);
    store.value = rewriter(store.value);
    store.mask = rewriter(store.mask);
  }
  if (range_checked) range_checked->value = rewriter(range_checked->value);
}

void Stage::drop_single_axes() {
  Axes single;
  const auto is_single = [](const Axis& axis) { return axis.extent().is(1); };
  std::ranges::copy_if(axes, std::back_inserter(single), is_single);
  if (single.empty()) return;
  std::erase_if(axes, is_single);
  rewrite(substitution(single, Dims(single.size())));
}

Stage::Reduction make_reduction(Reducer reducer, Axes axes, State term) {
  Values results;
  for (const Expr& part : term) results.push_back(temporary(part.type(), {}));
  return {reducer, std::move(axes), std::move(term), std::move(results)};
}

void add_origins(std::vector<std::string>& origins, const std::vector<std::string>& more) {
  for (const std::string& origin : more) {
    if (!origin.empty()) append_unique(origins, origin);
  }
}

Rewriter binding(const Axes& axes, const Dims& values, const std::unordered_map<Value, Expr>& results) {
  return Rewriter([=](const Expr& expr, Rewriter&) -> std::optional<Expr> {
    if (expr.op() == Op::Load && expr.args().empty()) {
      return lookup(results, loaded(expr), expr);
    }
    if (expr.op() != Op::Variable) return {};
    const auto found = std::ranges::find(axes, expr);
    return found == axes.end() ? expr : values[found - axes.begin()];
  });
}

Value temporary(DType dtype, Dims shape) { return input("", {dtype, std::move(shape)}); }

Stage copy_stage(const Axes& axes, const Expr& element) {
  return {.axes = axes, .stores = {{temporary(element.type(), extents(axes)), position(axes), element}}};
}

std::string to_string(const Stage& stage, Printer& printer) {
  const auto list = [&](const std::vector<Expr>& exprs) {
    const auto text = [&](const Expr& expr) { return printer.text(expr); };
    return fmt::to_string(fmt::join(map_to_vector(exprs, text), ", "));
  };
  std::string text = fmt::format("stage({})  # {}\n", printer.text(stage.axes), stage.origins);
  for (const Stage::Reduction& reduction : stage.reductions) {
    text += fmt::format("  {} = {}({}) {}\n", list(reduction.result()), name(reduction.reducer),
                        printer.text(reduction.axes), list(reduction.term));
  }
  for (const Stage::Store& store : stage.stores) {
    const std::string loop = store.inner.empty() ? "" : fmt::format("for({}) ", printer.text(store.inner));
    text += fmt::format("  {}{}[{}] = {}{}\n", loop, printer.name(store.target), list(store.index),
                        printer.text(store.value), store.mask.is(1) ? "" : " if " + printer.text(store.mask));
  }
  return text;
}

void verify(const Stage& stage) {
  const auto check = [&](bool holds, std::string_view rule) {
    if (holds) return;
    Printer printer;
    bug(fmt::format("{}, in\n{}", rule, to_string(stage, printer)));
  };
  for (size_t i = 0; i < stage.reductions.size(); ++i) {
    const Stage::Reduction& reduction = stage.reductions[i];
    for (size_t earlier = 0; earlier <= i; ++earlier) {
      for (const Expr& load : find_all(stage.reductions[earlier].term[0], Op::Load)) {
        check(loaded(load) != reduction.results[0], "a result is read before its reduction ends");
      }
    }
    for (const Stage::Store& store : stage.stores) {
      check(used_axes(store.value, reduction.axes).empty(), "a store uses a reduced axis");
    }
  }
  for (const Stage::Store& store : stage.stores) {
    check(store.index.size() == store.target.shape().size(), "a store gives each index");
    check(store.value.type() == store.target.dtype(), "a store has its target's type");
  }
}

}  // namespace gingham::codegen
