#pragma once

#include <cmath>
#include <set>
#include <utility>

#include "frontend/layers/lower.h"
#include "frontend/ops/elementwise.h"
#include "frontend/ops/shape.h"
#include "ir/build.h"
#include "support/fail.h"
#include "support/text.h"

// The interface through which a built-in layer or a keras.ops operation reads its inputs, settings and
// weights.

namespace gingham::frontend::layers {

using ir::Axes;
using ir::Axis;
using ir::Dims;
using ir::Expr;
using ir::Reducer;
using ir::Value;
using ir::Values;
using MaskedTensors = std::vector<MaskedTensor>;

struct Outputs {
  Outputs(const Value& value) : tensors{{value}} {}
  Outputs(MaskedTensor tensor) : tensors{std::move(tensor)} {}
  Outputs(MaskedTensors all) : tensors(std::move(all)) {}
  Outputs(const Values& values);

  MaskedTensors tensors;
};

class Call;

/// Whether the first output inherits the first input's mask, if the lowering gives it no mask of its own.
enum class Masks { Dropped, Kept, KeptSinceKeras3 };

/// A class of layer, or an operation.
struct Kind {
  std::string name;
  std::function<Outputs(Call&)> lower;
  /// The weights that a layer with this configuration stores, without their values.
  std::vector<Weight> (*weights)(const Layer&) = nullptr;
  Masks masks = Masks::Dropped;
  /// The settings that cannot change the result, separated by spaces; "*" for all. One that is neither here
  /// nor read by `lower` is refused.
  std::string_view ignored;
  /// The names of the positional arguments, separated by spaces.
  std::string_view parameters = "inputs";
  /// A keras.ops function rather than a layer.
  bool operation = false;
};

/// A keyword of a recurrent layer's call that Keras lacks: only a `mask` argument makes the layer skip steps.
constexpr std::string_view kIgnoresCarriedMask = "ignores_carried_mask";

class Call {
 public:
  Call(const Node& node, const Scope& scope);

  const Layer& layer() const { return *node_.layer; }
  const Node& node() const { return node_; }
  const Scope& scope() const { return scope_; }
  bool since(int major, int minor = 0, int patch = 0) const {
    return scope_.release.since(major, minor, patch);
  }
  /// The N of a class whose name has "ND" in it.
  int spatial_rank() const;
  /// The type that the layer computes in.
  DType dtype() const { return dtype_; }

  /// A positional argument, a keyword or a key of the configuration.
  Setting operator[](std::string_view key);
  /// Whether a key is given, as None. Often that means something else than leaving it out.
  bool is_none(std::string_view key);
  /// The first argument, whatever it is called.
  Setting first();
  /// The tensors in the first argument, with their masks: a `mask` keyword overrides those that they carry.
  MaskedTensors masked_inputs();
  /// The first argument, which must be one tensor.
  MaskedTensor masked_input();
  /// That tensor without its mask, converted to dtype().
  Value input() { return ops::cast(masked_input().value, dtype_); }
  /// The sizes that a setting gives, as numbers or as tensors whose elements are known while compiling.
  Dims dims(const Setting& setting) const;

  /// A weight converted to dtype(), or no value if the layer has none of this name.
  Value weight(std::string_view name, const Dims& shape, std::string_view holder = {});
  /// The elements of a weight that the layer must have, as they were stored. It must not be a parameter.
  const Tensor& stored_weight(std::string_view name) const;

  /// Calls a layer inside this one.
  MaskedTensors call_child(size_t child, const MaskedTensor& input, Datum::Dict keywords = {}) const;

  /// Refuses settings that were not read, and passes on the mask.
  MaskedTensors finish(MaskedTensors outputs);

 private:
  const Node& node_;
  const Scope& scope_;
  DType dtype_ = DType::Float32;
  bool half_ = false;
  std::set<std::string, std::less<>> read_;
};

inline std::vector<std::string_view> words(std::string_view text) { return split(text, ' '); }

/// float32 for a 16-bit float, which is only a way to store one; any other type as it is.
DType widened(DType dtype);

/// `mask` with axes of size 1 after its own, so that it broadcasts against `x`.
Value mask_for(const Value& mask, const Value& x);

/// The axes that `axis` lists: the last if it is left out, and all for None.
std::vector<int> listed_axes(Call& call, int rank);

/// Whether `data_format` puts channels on axis 1.
bool channels_first(Call& call);
/// Applies `function` to `x`, with channels last, and puts them back where `data_format` has them. `x` must
/// have this many spatial axes.
Value with_channels_last(Call& call, const Value& x, int spatial_rank,
                         const std::function<Value(const Value&)>& function);

/// "kernel", and "bias" unless `use_bias` is off.
std::vector<Weight> kernel_and_bias(const Layer& layer);

}  // namespace gingham::frontend::layers
