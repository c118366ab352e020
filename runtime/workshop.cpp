#include "runtime/workshop.h"

#include "ir/narrow_integers.h"
#include "runtime/stopwatch.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/numbers.h"
#include "support/text.h"

namespace gingham::runtime {
namespace {

ir::CheckedGraph with_checks(const ir::Graph& graph, const ir::Target& target) {
  return ir::lower_index_checks(target.features.int64 ? graph : ir::check_narrow_integers(graph));
}

}  // namespace

std::unique_ptr<Route> Workshop::compile(const ir::Graph& graph) {
  Stopwatch stopwatch;
  budget.refresh();
  const int64_t held = budget.held(), room = budget.room();
  const ir::CheckedGraph checked = with_checks(graph, target);
  Fitter fitter(checked.graph, target, compiler, weights, keeps);
  std::optional<Draft> draft = held > budget.limit() / 8 && keeps ? fitter.fit_whole(room) : fitter.fit(room);
  if (!draft && keeps) throw OverBudget();
  if (!draft) return nullptr;
  stopwatch.lap("generating kernels");

  const Footprint need = fitter.need(*draft);
  planned = std::max(planned, held + need.total());
  log_message(LogLevel::Info, "the plan holds {} at its peak", size_text(held + need.total()));
  compiler.storage.compact = draft->compact;
  for (const Draft::Leg& leg : draft->legs) {
    if (leg.choices.launches)
      std::ranges::copy(*leg.choices.launches, std::back_inserter(*compiler.choices->launches));
  }
  if (need.weights > room - budget.arena.bytes()) budget.arena.clear();
  device.release_cached();
  std::unique_ptr<Route> route;
  try {
    route = std::make_unique<Route>(std::move(*draft), checked.sites, device, weights, budget, target.limits);
  } catch (const devices::GroupTooLarge& error) {
    constexpr int kSmallestGroup = 16;
    if (error.most < kSmallestGroup || error.most >= target.limits.group_size) throw;
    target.limits.group_size = error.most;
    return compile(graph);
  }
  stopwatch.lap("building kernels and packing weights");
  return route;
}

void Workshop::refuse(std::span<const ir::Graph> graphs, bool are_the_last) {
  std::vector<ir::Graph> checked;
  for (const ir::Graph& graph : graphs) checked.push_back(with_checks(graph, target).graph);
  std::vector<Fitter> fitters;
  for (const ir::Graph& graph : checked) fitters.emplace_back(graph, target, compiler, weights, keeps);
  const int64_t kibibytes = ceil_div(least_room(fitters, budget.room()) + budget.held(), 1024);
  const std::string least =
      kibibytes % 1024 == 0 ? fmt::format("{}M", kibibytes / 1024) : fmt::format("{}K", kibibytes);
  fail("{} of device memory is too little for these inputs; {}", size_text(budget.limit()),
       are_the_last ? "the least memory budget that would do is " + least
                    : "the rest of the model has sizes that depend on data and may need more, but the least "
                      "memory budget for the part that finds them is " +
                          least);
}

const Tensor& Workshop::state(const std::string& name, const Tensor& initial) const {
  const auto found = states.find(name);
  const bool fits = found != states.end() && found->second.dtype() == initial.dtype() &&
                    found->second.shape() == initial.shape();
  return fits ? found->second : initial;
}

}  // namespace gingham::runtime
