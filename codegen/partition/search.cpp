#include "codegen/partition/search.h"

#include <algorithm>
#include <bit>
#include <set>

#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// As multiples of the cost with unlimited memory: what is good enough, and what is not worth running.
constexpr double kGoodEnough = 1.1, kTooSlow = 30;

struct Choice {
  Tiled tiled;
  TileGraph::Estimate estimate;
};
using Choices = std::vector<Choice>;

double cost_of(const Choices& choices) {
  double cost = 0;
  for (const Choice& choice : choices) cost += choice.estimate.cost;
  return cost;
}

class Search {
 public:
  Search(const TileGraph& tile_graph, int64_t room, bool streaming)
      : tile_graph_(tile_graph),
        room_(static_cast<double>(room)),
        streaming_(streaming),
        crossing_(tile_graph.steps().size() + 2) {
    for (const TileGraph::Entry& entry : tile_graph.tensors()) {
      if (entry.weights || entry.last_read <= entry.made) continue;
      double bytes = entry.outer_bytes;
      for (const int64_t size : entry.shape) bytes *= static_cast<double>(size);
      crossing_[entry.made + 1] += bytes;
      crossing_[entry.last_read + 1] -= bytes;
    }
    for (size_t i = 1; i < crossing_.size(); ++i) crossing_[i] += crossing_[i - 1];
  }

  /// Empty if nothing fits.
  Choices solve(StepRange range) const {
    const Choice whole = with_estimate(untiled(tile_graph_, range));
    const Choices together = tile(whole);
    if (range.end - range.begin == 1 ||
        (!together.empty() && cost_of(together) <= kGoodEnough * whole.estimate.cost))
      return together;
    const int middle = narrowest_place(range);
    Choices apart = solve({range.begin, middle});
    const Choices rest = apart.empty() ? Choices{} : solve({middle, range.end});
    if (rest.empty()) return together;
    const Choices merged =
        tile(with_estimate(untiled(tile_graph_, {apart.back().tiled.range.begin, rest[0].tiled.range.end})));
    const bool joined = !merged.empty() && cost_of(merged) <= cost_of({apart.back(), rest[0]});
    if (joined) apart.back() = merged[0];
    apart.insert(apart.end(), rest.begin() + (joined ? 1 : 0), rest.end());
    return !together.empty() && cost_of(together) <= cost_of(apart) ? together : apart;
  }

 private:
  Choice with_estimate(const Tiled& tiled) const { return {tiled, tile_graph_.estimate(tiled, streaming_)}; }

  Choice with_size(const Choice& choice, size_t dimension, int64_t size) const {
    Tiled tiled = choice.tiled;
    tiled.tile[dimension] = size;
    return with_estimate(tiled);
  }

  /// The place in the middle half that the fewest bytes cross, and before a reduction rather than its
  /// epilogue.
  int narrowest_place(StepRange range) const {
    const int margin = std::max((range.end - range.begin) / 4, 1);
    const auto cut_cost = [&](int place) {
      const ir::Compute* next = tile_graph_.steps()[place].formula;
      return crossing_[place] * (next && !next->reducer ? 1.5 : 1);
    };
    int best = (range.begin + range.end) / 2;
    for (int place = range.begin + margin; place <= range.end - margin; ++place) {
      if (cut_cost(place) < cut_cost(best)) best = place;
    }
    return best;
  }

  /// One choice or none.
  Choices tile(const Choice& whole) const {
    const auto [begin, end] = whole.tiled.range;
    if (whole.estimate.peak <= room_) return {whole};
    if (std::any_of(tile_graph_.steps().begin() + begin, tile_graph_.steps().begin() + end,
                    [](const TileGraph::Step& step) { return step.calls_host; }))
      return {};
    std::optional<Choice> best = whole;
    while (best && best->estimate.peak > room_) {
      best = halve(*best, whole.tiled.tile);
      if (best && best->estimate.cost > kTooSlow * whole.estimate.cost) best.reset();
    }
    if (!best) return {};
    for (size_t i = 0; i < whole.tiled.tile.size(); ++i) best = even_out(*best, i, whole.tiled.tile[i]);
    return {*best};
  }

  /// Along the dimension that frees the most memory for its cost. A batch has no halo, so it goes first.
  std::optional<Choice> halve(const Choice& choice, const Shape& whole) const {
    constexpr double kLeastGain = 0.97;
    const auto memory = [](const Choice& x) { return x.estimate.peak + x.estimate.mean; };
    const auto score = [&](const Choice& x) { return memory(x) * x.estimate.cost; };
    const Shape& tile = choice.tiled.tile;
    size_t cut = 0;
    for (size_t i = 0; i < tile.size(); ++i) cut += tile[i] < whole[i] ? 1 : 0;
    std::optional<Choice> best;
    for (size_t i = 0; i < tile.size(); ++i) {
      if (tile[i] < 2 || (tile[i] == whole[i] && cut == PerGridAxis().size())) continue;
      // A power of two stays in step with the strides of earlier layers.
      const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(tile[i])) / 2);
      for (const int64_t size : std::set{power, ceil_div(tile[i], 2)}) {
        const Choice trial = with_size(choice, i, size);
        if (memory(trial) < kLeastGain * memory(choice) && (!best || score(trial) < score(*best)))
          best = trial;
      }
    }
    return best;
  }

  /// Tries fewer and equal tiles along one dimension.
  Choice even_out(const Choice& choice, size_t dimension, int64_t whole) const {
    if (choice.tiled.tile[dimension] >= whole) return choice;
    const int64_t most = ceil_div(whole, choice.tiled.tile[dimension]);
    std::set<int64_t> sizes;
    for (int64_t count = most; 2 * count >= most && count > 0; count -= 1 + most / 16) {
      for (const int64_t multiple : {1, 4, 16, 32})
        sizes.insert(std::min(whole, round_up(ceil_div(whole, count), multiple)));
    }
    Choice best = choice;
    for (const int64_t size : sizes) {
      const Choice trial = with_size(choice, dimension, size);
      if (trial.estimate.peak <= room_ && trial.estimate.cost < best.estimate.cost) best = trial;
    }
    return best;
  }

  const TileGraph& tile_graph_;
  double room_;
  bool streaming_;
  /// The bytes that are live before each step.
  std::vector<double> crossing_;
};

}  // namespace

Tiled untiled(const TileGraph& tile_graph, StepRange range) {
  return {range, tile_graph.tensors()[tile_graph.results(range).at(0)].shape};
}

std::optional<std::vector<Tiled>> cut_to_fit(const TileGraph& tile_graph, StepRange range, int64_t room,
                                             bool streaming) {
  std::vector<Tiled> partitions;
  if (range.begin == range.end) return partitions;
  for (const Choice& choice : Search(tile_graph, room, streaming).solve(range))
    partitions.push_back(choice.tiled);
  return partitions.empty() ? std::nullopt : std::optional(partitions);
}

}  // namespace gingham::codegen
