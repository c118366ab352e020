// Random graphs on prime sizes, compiled for random targets so that schedules vary. GINGHAM_RANDOM_CASES sets
// how many; a failure names its seed, and GINGHAM_RANDOM_SEED starts there.

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <random>

#include "codegen/pieces/piece.h"
#include "codegen/pieces/search.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "ir/reference.h"
#include "on_device.h"
#include "runtime/crop.h"

namespace gingham::runtime {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int below(int64_t count) { return static_cast<int>(engine_() % count); }
  int64_t among(const std::vector<int64_t>& choices) { return choices[below(std::ssize(choices))]; }
  int64_t size() { return among({1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 24, 37}); }

 private:
  std::mt19937 engine_;
};

/// Grows a graph whose first axis is left alone, so that it may change between runs.
class GraphGrower {
 public:
  GraphGrower(unsigned seed, const Value& input) : dice_(seed), values_{input} {}

  Values grow(int steps) {
    constexpr int64_t kLargest = 6000;
    while (std::ssize(values_) <= steps) {
      const Value next = step(dice_.below(4) ? values_.back() : any());
      if (ir::typical(ir::product(part(next.shape(), 1, 4))) <= kLargest) values_.push_back(next);
    }
    return {values_.back(), any(), any()};
  }

 private:
  Value any() { return values_[dice_.below(std::ssize(values_))]; }
  int axis() { return 1 + dice_.below(3); }

  /// Scaled so that a sum over `terms` of them stays near 1.
  Value some_weights(const Shape& shape, int64_t terms = 1) {
    return map(weights(shape, dice_.below(1000)),
               [&](const Expr& e) { return e / std::sqrt(static_cast<double>(terms)); });
  }

  /// Another value, cut or padded to the shape of `x` but for one axis.
  Value partner(const Value& x, int free_axis = 0) {
    const Value other = any();
    Dims after(4);
    for (int i = 1; i < 4; ++i) after[i] = i == free_axis ? 0 : x.dim(i) - other.dim(i);
    const Axes axes =
        ir::axes_for({x.dim(0), other.dim(1) + after[1], other.dim(2) + after[2], other.dim(3) + after[3]});
    return ir::compute(axes, other.at(ir::position(axes)));
  }

  Sliding sliding() {
    const int64_t stride = dice_.among({1, 1, 2});
    return {.strides = {stride, stride},
            .dilations = {stride == 1 ? dice_.among({1, 1, 2}) : 1, 1},
            .padding = Padding::SameUpper};
  }

  Value step(const Value& x) {
    const int64_t channels = ir::typical(x.dim(3)), taps = dice_.among({1, 2, 3, 3}), width = dice_.size();
    const int along_axis = axis();
    const int64_t extent = ir::typical(x.dim(along_axis));
    switch (dice_.below(18)) {
      case 0: return relu(add_bias(x, some_weights({channels})));
      case 1: return map(x, ir::tanh);
      case 2: return add(x, partner(x));
      case 3:
        return multiply(x, map(mean(partner(x), {along_axis}, true), [](const Expr& e) { return e + 1; }));
      case 4: return matmul(x, some_weights({channels, width * 3}, channels));
      case 5:
        return map(matmul(x, transpose(partner(x, 2), {0, 1, 3, 2})), [](const Expr& e) { return e * 0.25; });
      case 6:
      case 7: return convolve(x, some_weights({taps, 3, channels, width}, 3 * taps * channels), sliding());
      case 8:
        return convolve_depthwise(x, some_weights({3, taps, channels, dice_.among({1, 1, 2})}, 3), sliding());
      case 9:
        return dice_.below(2) ? max_pool(x, {taps, 2}, sliding()) : average_pool(x, {2, taps}, sliding());
      case 10: return softmax(x, {along_axis});
      case 11: return layer_norm(x, {along_axis}, {}, some_weights({channels}), 0.1);
      case 12: return reduce(x, dice_.below(2) ? Reducer::Max : Reducer::Min, {along_axis}, true);
      case 13: return move_axis(x, along_axis, axis());
      case 14:
        return reshape(x, dice_.below(2) ? Dims{x.dim(0), x.dim(2), x.dim(3), x.dim(1)}
                                         : Dims{x.dim(0), 1, x.dim(1), x.dim(2) * x.dim(3)});
      case 15:
        return dice_.below(2) ? slice(x, along_axis, extent / 3, {}, dice_.among({1, 2}))
                              : flip(x, along_axis);
      case 16:
        return pad(x, {0, dice_.below(2), 0, dice_.below(3)}, {0, 0, 1, 0},
                   dice_.below(2) ? PadMode::Edge : PadMode::Constant, 0.5);
      default: return concat({x, partner(x, along_axis)}, along_axis);
    }
  }

  Dice dice_;
  Values values_;
};

int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value ? std::stoi(value) : otherwise;
}

TEST_P(OnDevice, RandomGraphsOnRandomTargets) {
  const ir::Target whole = target;
  const int first = setting("GINGHAM_RANDOM_SEED", 0);
  for (int seed = first; seed < first + setting("GINGHAM_RANDOM_CASES", 3); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    target = whole;
    target.family.compute_units = static_cast<int>(dice.among({1, 3, 64}));
    target.family.registers =
        static_cast<int>(target.family.cpu ? dice.among({16, 32}) : dice.among({48, 255}));
    target.family.vector_width =
        std::min(whole.family.vector_width, static_cast<int>(dice.among({4, 8, 16})));
    target.family.l2_bytes = dice.among({32 << 10, 1 << 20});
    target.limits.group_size = static_cast<int>(dice.among({64, 128, 256}));
    target.limits.local_memory_bytes = dice.among({16 << 10, whole.limits.local_memory_bytes});
    const ir::Lowering graph = [&](ir::Trace& trace) { return GraphGrower(seed, trace.inputs()[0]).grow(9); };
    Executor running = executor(graph);
    Shape shape{dice.among({1, 2}), dice.among({1, 5, 7, 13}), dice.among({3, 8, 11}), dice.size()};
    expect_reference(running, graph, {random_tensor(shape, seed)}, 1e-4);
    if (dice.below(4) > 0) continue;
    shape[0] = 3;
    expect_reference(running, graph, {random_tensor(shape, seed)}, 1e-4);
  }
}

TEST_P(OnDevice, RandomGraphsInSixteenBitsAndHalfTheMemory) {
  const int first = setting("GINGHAM_RANDOM_SEED", 0);
  for (int seed = first; seed < first + setting("GINGHAM_RANDOM_CASES", 1); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    const ir::Lowering graph = [&](ir::Trace& trace) { return GraphGrower(seed, trace.inputs()[0]).grow(9); };
    const std::vector inputs{random_tensor({dice.among({3, 5}), 13, 11, dice.size()}, seed)};
    Options options{.target = target, .poison = true, .floats = DType::Float16};
    const PlanReport unlimited = Executor(device, graph, options).prepare(inputs);
    options.memory_budget = unlimited.weight_bytes + unlimited.activation_bytes / 2 + 8192;
    device->reset_peak();
    Executor running(device, graph, options);
    expect_reference(running, graph, inputs, 5e-3);
    EXPECT_LE(device->memory_use().peak, options.memory_budget);
  }
}

/// Runs each tile of a piece through the reference evaluator.
void evaluate_tiles(const codegen::Outline& outline, const codegen::Tiled& tiled,
                    std::map<int, Tensor>& tensors) {
  const auto [graph, passage] = make_piece(outline, tiled);
  ir::verify(graph);
  TensorPool pool;
  const ir::Dims counts(passage.counts.begin(), passage.counts.end());
  for (int64_t number = 0; number < codegen::tile_count(passage.counts); ++number) {
    const Shape at = ir::typical(ir::unflatten_index(number, counts));
    std::vector<Tensor> inputs;
    for (const auto& [tensor, box] : passage.inputs) {
      const auto* constant = outline.tensors()[tensor].value.as<ir::Constant>();
      inputs.push_back(
          crop(constant ? constant->tensor : tensors.at(tensor), box, {at[0], at[1], at[2]}, pool));
    }
    if (inputs.size() < graph.inputs.size()) inputs.push_back(Tensor({3}, at).cast(DType::Int32));
    const std::vector<Tensor> parts = ir::evaluate(graph, inputs);
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto& [tensor, box] = passage.outputs[i];
      tensors.try_emplace(tensor, parts[i].dtype(), outline.tensors()[tensor].shape);
      paste(tensors.at(tensor), box, {at[0], at[1], at[2]}, parts[i]);
    }
  }
}

TEST(Pieces, AnyTilesOfRandomGraphsAddUpToTheWhole) {
  const int first = setting("GINGHAM_RANDOM_SEED", 0);
  for (int seed = first; seed < first + 10 * setting("GINGHAM_RANDOM_CASES", 3); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    const std::vector inputs{
        random_tensor({dice.among({1, 2}), dice.among({17, 24, 31}), 19, dice.among({1, 3})}, seed)};
    ir::Trace trace(inputs);
    const ir::Graph graph = trace.graph(GraphGrower(seed, trace.inputs()[0]).grow(7));
    const codegen::Outline outline(graph, {});
    std::map<int, Tensor> tensors{{0, inputs[0]}};
    const auto steps = static_cast<int>(outline.steps().size());
    for (int begin = 0, end = 0; begin < steps; begin = end) {
      end = std::min(steps, begin + 1 + dice.below(12));
      codegen::Tiled tiled = untiled(outline, {begin, end});
      for (int cuts = 0; cuts < 2; ++cuts) {
        int64_t& size = tiled.tile[dice.below(std::ssize(tiled.tile))];
        size = size / (2 + dice.below(3)) + 1;
      }
      evaluate_tiles(outline, tiled, tensors);
    }
    const std::vector<Tensor> want = ir::evaluate(graph, inputs);
    for (size_t i = 0; i < want.size(); ++i)
      EXPECT_LT(testing::relative_error(tensors.at(outline.number(outline.graph().outputs[i])), want[i]),
                1e-5);
  }
}

}  // namespace
}  // namespace gingham::runtime
