#pragma once

#include "codegen/compile.h"
#include "codegen/pieces/piece.h"
#include "codegen/schedule/ranking.h"
#include "runtime/streaming.h"

namespace gingham::runtime {

/// The programs that compute a graph one after another, before the device has seen them.
struct Draft {
  struct Leg {
    codegen::Program program;
    codegen::Passage passage;
    /// What the cost models offered a tuner for it.
    codegen::Choices choices;
  };

  std::vector<Leg> legs;
  /// Null if the graph is not cut, and the one leg takes its inputs and gives its outputs.
  std::shared_ptr<const codegen::Outline> outline;
  bool compact = false;
};

/// Finds the cheapest way to run a graph in a given amount of device memory.
class Fitter {
 public:
  /// `present` takes no further room. Without `keep_weights`, all others are streamed.
  Fitter(const ir::Graph& graph, const ir::Target& target, codegen::Options options, const Weights& present,
         bool keep_weights)
      : graph_(graph),
        target_(target),
        options_(std::move(options)),
        present_(present),
        keep_weights_(keep_weights) {}

  /// The graph in one piece, with its weights packed as the options say. They are streamed only if compact.
  std::optional<Draft> fit_whole(int64_t room);
  /// By all means: in another order, with compact weights, in tiles, and with streamed weights.
  std::optional<Draft> fit(int64_t room);

  Footprint need(const Draft& draft) const;

 private:
  Draft::Leg compile(const ir::Graph& graph, bool compact) const;
  /// Null if the graph has tensors too large for the device to address.
  const Draft* whole(bool compact, int64_t room);
  const codegen::Outline& outline();
  codegen::Stretch all_steps();
  std::optional<Draft> resident(bool compact, int64_t room);
  std::optional<Draft> streamed(Draft draft, int64_t room) const;
  std::optional<Draft> cut(int64_t room, int64_t arena, bool compact, double most_cost);
  bool add_pieces(Draft& draft, codegen::Stretch stretch, int64_t arena, int64_t aim, bool streaming,
                  int tries);

  const ir::Graph& graph_;
  const ir::Target& target_;
  codegen::Options options_;
  const Weights& present_;
  bool keep_weights_;
  /// By `compact`.
  std::array<std::optional<Draft>, 2> wholes_;
  std::shared_ptr<const codegen::Outline> outline_;
};

/// A room above `too_little` that fit() succeeds with for each of them, within a few percent of the least:
/// whole KiB, and from 32 MiB on whole MiB.
int64_t least_room(std::span<Fitter> fitters, int64_t too_little);

}  // namespace gingham::runtime
