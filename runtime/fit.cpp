#include "runtime/fit.h"

#include <algorithm>
#include <cmath>

#include "codegen/pieces/search.h"
#include "runtime/program_cache.h"
#include "runtime/reorder.h"
#include "support/fail.h"
#include "support/numbers.h"

namespace gingham::runtime {

using codegen::Stretch;
using codegen::Tiled;

Draft::Leg Fitter::compile(const ir::Graph& graph, bool compact) const {
  Draft::Leg leg;
  codegen::Options options = options_;
  options.storage.compact = compact;
  if (options.choices) {
    leg.choices = *options.choices;
    if (leg.choices.launches) leg.choices.launches->clear();
    options.choices = &leg.choices;
  }
  leg.program = compile_cached(graph, target_, options);
  return leg;
}

Footprint Fitter::need(const Draft& draft) const {
  Footprint all;
  for (const Draft::Leg& leg : draft.legs) all.add(footprint(leg.program, target_.limits, present_));
  return all;
}

const codegen::Outline& Fitter::outline() {
  if (!outline_) outline_ = std::make_shared<codegen::Outline>(graph_, options_.storage);
  return *outline_;
}

Stretch Fitter::all_steps() { return {0, static_cast<int>(outline().steps().size())}; }

const Draft* Fitter::whole(bool compact, int64_t room) {
  // With 16-bit storage, weights are compact as it is.
  std::optional<Draft>& draft = wholes_.at(compact && options_.storage.floats == DType::Float32 ? 1 : 0);
  if (draft) return &*draft;
  try {
    draft = Draft{{compile(graph_, compact)}, nullptr, compact};
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    // Tiles help only with what passes between the kernels.
    const auto is_huge = [](const ir::Value& output) {
      return ir::typical(ir::product(output.shape())) > INT32_MAX;
    };
    if (all_steps().end == 0 || std::ranges::any_of(graph_.outputs, is_huge) ||
        outline().estimate(untiled(outline(), all_steps()), true).peak <= static_cast<double>(room))
      throw;
    return nullptr;
  }
  if (const Footprint before = need(*draft); before.total() > room) {
    Draft other = *draft;
    reorder_for_memory(other.legs[0].program);
    if (need(other).arena < before.arena) draft = std::move(other);
  }
  return &*draft;
}

std::optional<Draft> Fitter::resident(bool compact, int64_t room) {
  const Draft* draft = whole(compact, room);
  if (!draft || need(*draft).total() > room) return {};
  return keep_weights_ ? *draft : streamed(*draft, room);
}

std::optional<Draft> Fitter::streamed(Draft draft, int64_t room) const {
  std::vector<Repeated> programs;
  for (Draft::Leg& leg : draft.legs)
    programs.push_back({&leg.program, codegen::tile_count(leg.passage.counts)});
  if (!stream_to_fit(programs, room, keep_weights_ ? room : 0, target_.limits, present_)) return {};
  return draft;
}

std::optional<Draft> Fitter::fit_whole(int64_t room) {
  const bool compact = options_.storage.compact;
  if (auto draft = resident(compact, room)) return draft;
  return compact && whole(compact, room) ? streamed(*whole(compact, room), room) : std::nullopt;
}

std::optional<Draft> Fitter::fit(int64_t room) {
  bool compact = options_.storage.compact || !keep_weights_;
  if (auto draft = resident(compact, room)) return draft;
  const auto weights = [&] { return whole(compact, room) ? need(*whole(compact, room)).weights : 0; };
  compact |= weights() > room / 2;
  std::optional<Draft> draft = resident(compact, room);
  if (!draft && whole(compact, room)) draft = streamed(*whole(compact, room), room);
  if (draft) draft->compact = compact;
  const bool all_kept = draft && need(*draft).weights == weights();
  if (!all_kept && keep_weights_ && weights() <= room / 4 * 3 && all_steps().end > 0) {
    const double most_cost =
        draft ? outline().estimate(untiled(outline(), all_steps()), true).cost : HUGE_VAL;
    if (auto tiled = cut(room, room - weights(), compact, most_cost)) return tiled;
  }
  return draft ? draft : cut(room, room, true, HUGE_VAL);
}

/// Weights are streamed if the arena may take all the room.
std::optional<Draft> Fitter::cut(int64_t room, int64_t arena, bool compact, double most_cost) {
  constexpr int kTries = 6;
  const bool streaming = arena == room;
  if (std::isfinite(most_cost)) {
    for (const Tiled& tiled :
         cut_to_fit(outline(), all_steps(), arena, streaming).value_or(std::vector<Tiled>()))
      most_cost -= outline().estimate(tiled, streaming).cost;
    if (most_cost < 0) return {};
  }
  const Stretch stretch = all_steps();
  Draft draft{{}, outline_, compact};
  if (!add_pieces(draft, stretch, arena, arena, streaming, kTries)) return {};
  return streamed(std::move(draft), room);
}

/// The search knows nothing of fusion or of a kernel's own temporaries. So a piece that turns out too large
/// is cut again, with a lower `aim`.
bool Fitter::add_pieces(Draft& draft, Stretch stretch, int64_t arena, int64_t aim, bool streaming,
                        int tries) {
  const auto pieces = tries > 0 ? cut_to_fit(outline(), stretch, aim, streaming) : std::nullopt;
  if (!pieces) return false;
  for (const Tiled& tiled : *pieces) {
    codegen::Piece piece = make_piece(outline(), tiled);
    Draft::Leg leg = compile(piece.graph, draft.compact);
    leg.passage = std::move(piece.passage);
    codegen::Program trial = leg.program;
    if (streaming) stream_to_fit(std::array{Repeated{&trial}}, 0, 0, target_.limits, present_);
    const int64_t actual = footprint(trial, target_.limits, present_).arena;
    if (actual <= arena) {
      draft.legs.push_back(std::move(leg));
      continue;
    }
    const double share = 0.97 * static_cast<double>(arena) / static_cast<double>(actual);
    const int64_t lower = std::llround(share * outline().estimate(tiled, streaming).peak);
    if (!add_pieces(draft, tiled.stretch, arena, lower, streaming, tries - 1)) return false;
  }
  return true;
}

int64_t least_room(std::span<Fitter> fitters, int64_t too_little) {
  const auto rounded = [](int64_t bytes) { return round_up(bytes, bytes > 32 << 20 ? 1 << 20 : 1 << 10); };
  const auto fit = [&](int64_t room) {
    return std::ranges::all_of(fitters, [&](Fitter& fitter) { return fitter.fit(room).has_value(); });
  };
  int64_t fails = std::max<int64_t>(too_little, 0), fits = rounded(2 * fails + 1);
  for (; !fit(fits); fits *= 4) {
    invariant(fits < int64_t{1} << 60, "a graph fits into enough memory");
    fails = fits;
  }
  for (int64_t middle = 0; (middle = rounded((fails + fits) / 2)) < fits - fits / 64;)
    (fit(middle) ? fits : fails) = middle;
  return fits;
}

}  // namespace gingham::runtime
