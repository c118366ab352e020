// Random graphs, shapes, types, targets, schedules, limits and budgets, against the reference evaluator. A
// failure names its seed; see random_seeds() for how to run that alone, or many more.

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "../on_device.h"
#include "codegen/schedule/ranking.h"
#include "devices/discovery/catalog.h"
#include "graph.h"
#include "ir/reference.h"
#include "runtime/memory/streaming.h"

namespace gingham::runtime {
namespace {

/// Any family of the same kind, with limits and features that are at most the device's.
ir::Target random_target(Dice& dice, const ir::Target& whole) {
  std::vector<std::string> names = ir::family_names();
  std::erase_if(names,
                [&](const std::string& name) { return ir::find_family(name).cpu != whole.family.cpu; });
  ir::Target target = devices::retarget(whole, names[dice.below(std::ssize(names))]);
  const auto sometimes_lower = [&](auto& limit, int one_in, std::initializer_list<int64_t> choices) {
    const int64_t lower = dice.among(choices);
    if (dice.one_in(one_in) && (limit == 0 || lower < limit)) limit = lower;
  };
  sometimes_lower(target.family.compute_units, 2, {1, 1, 3});
  sometimes_lower(target.family.registers, 4, {target.family.cpu ? 16 : 48});
  sometimes_lower(target.family.l2_bytes, 2, {4 << 10, 32 << 10, 256 << 10});
  ir::Limits& limits = target.limits;
  sometimes_lower(limits.group_size, 2, {64, 128, 256});
  sometimes_lower(limits.local_memory_bytes, 3, {16 << 10, 32 << 10});
  sometimes_lower(limits.bindings, 5, {4, 8});
  sometimes_lower(limits.groups[0], 6, {1, 3, 16});
  sometimes_lower(limits.loop_iterations, 12, {4096, 65535});
  if (dice.one_in(4)) limits.binding_alignment = std::max<int64_t>(limits.binding_alignment, 256);
  if (dice.one_in(4)) target.features = {};
  return target;
}

/// The options of a case, and words for them.
struct Conditions {
  Conditions(unsigned seed, const RandomGraph& graph, const ir::Target& whole, devices::Device& device) {
    Dice dice(~seed);
    ir::Target& target = options.target.emplace(random_target(dice, whole));
    if (graph.real() == DType::Float64) target.features.fp64 = true;
    options.fuse = !dice.one_in(16);
    if (dice.one_in(4)) options.floats = dice.among<DType>({DType::Float16, DType::Float16, DType::BFloat16});
    if (!dice.one_in(3)) {
      options.choices = std::make_shared<codegen::ScheduleChoices>();
      options.choices->scope = {seed};
      options.choices->by_lot = true;
    }
    const bool banked = dice.one_in(6) && target.limits.bindings >= 24, budgeted = dice.one_in(5);
    if (banked || budgeted) {
      const codegen::Program program = compile_alone(graph);
      if (banked) target.limits.binding_bytes = target.limits.allocation_bytes = bank_for(program);
      const int64_t need = footprint(program, target.limits, Weights(device)).total();
      if (budgeted) options.memory_budget = 1 + need * dice.among({3, 5, 7, 9}) / 10;
    }
    story =
        fmt::format("{} as {}, budget {}, {} bindings of {}{}{}", target.family.name, name(options.floats),
                    options.memory_budget, target.limits.bindings, target.limits.binding_bytes,
                    options.fuse ? "" : ", unfused", options.choices ? ", schedules by lot" : "");
  }

  /// For the largest of the runs.
  codegen::Program compile_alone(const RandomGraph& graph) const {
    ir::Trace trace(std::ranges::max(graph.runs(), {}, [](const auto& inputs) { return inputs[0].size(); }));
    return codegen::compile(trace.graph(graph(trace)), *options.target, {.storage = {options.floats}});
  }

  /// The largest tensor then takes two to four banks.
  static int64_t bank_for(const codegen::Program& program) {
    uint64_t largest = 2048;
    for (const auto& memory : program.memories)
      largest = std::max<uint64_t>(largest, ir::size_hint(memory.bytes));
    return static_cast<int64_t>(std::bit_floor(largest) / 2);
  }

  Options options{.poison = true};
  std::string story;
};

/// The budget that a refusal names; 0 for any other error.
int64_t least_budget(const std::string& message) {
  if (message.find("the least memory budget") == message.npos) return 0;
  return std::stoll(message.substr(message.rfind(' '))) << (message.ends_with('M') ? 20 : 10);
}

void check_case(const std::shared_ptr<devices::Device>& device, const RandomGraph& graph, Options options) {
  const double most_error = std::max(tolerance(graph.real()), tolerance(options.floats));
  std::optional<Executor> executor(std::in_place, device, graph, options);
  for (const std::vector<Tensor>& inputs : graph.runs()) {
    SCOPED_TRACE("at " + to_string(inputs[0].shape()));
    device->reset_peak();
    std::vector<Tensor> got;
    // A refusal names a budget that will do, or else one that takes the run further.
    for (bool promised = false; got.empty();) {
      try {
        got = executor->run(inputs);
      } catch (const Error& error) {
        if (promised || least_budget(error.what()) <= options.memory_budget) throw;
        promised = std::string_view(error.what()).find("would do") != std::string_view::npos;
        options.memory_budget = least_budget(error.what());
        executor.emplace(device, graph, options);
      }
    }
    EXPECT_LE(device->memory_use().peak, options.memory_budget > 0 ? options.memory_budget : INT64_MAX);
    ir::Trace trace(inputs);
    const std::vector<Tensor> want = ir::evaluate(trace.graph(graph(trace)), inputs);
    ASSERT_EQ(got.size(), want.size());
    for (size_t i = 0; i < want.size(); ++i)
      EXPECT_LE(scaled_error(got[i], want[i]), most_error) << "output " << i;
  }
}

TEST_P(OnDevice, RandomCases) {
  for (const unsigned seed : random_seeds(target.family.cpu ? 0 : 12, 12)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::string story;
    try {
      const RandomGraph graph(seed);
      story = graph.story();
      const Conditions setup(seed, graph, target, *device);
      SCOPED_TRACE(story += "on " + setup.story);
      check_case(device, graph, setup.options);
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what() << '\n' << story;
    }
  }
}

}  // namespace
}  // namespace gingham::runtime
