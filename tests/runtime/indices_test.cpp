// Indices from the data that are out of range.

#include <gmock/gmock.h>

#include <algorithm>

#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Value embedded(const Value& ids) {
  const Value rows = gather(weights({100, 8}), ids, 0, Bounds::Checked);
  ir::label({rows}, "words");
  return rows;
}

std::vector<Tensor> ids(std::vector<int64_t> values) { return {Tensor({2, std::ssize(values) / 2}, values)}; }

void expect_refusal(Executor& executor, const std::vector<Tensor>& inputs, const std::string& index) {
  EXPECT_THAT([&] { executor.run(inputs); },
              ThrowsMessage<Error>(HasSubstr("layer 'words': the index " + index +
                                             " is out of range for an axis of size 100")));
}

TEST_P(OnDevice, AnIndexOutOfRangeIsAnErrorThatChangesNoState) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value runs = trace.read_state("runs", Tensor(DType::Int32, {}));
    trace.write_state("runs", map(runs, [](const Expr& e) { return e + 1; }));
    return Values{matmul(embedded(trace.inputs()[0]), weights({8, 5})), runs};
  };
  Executor looking = executor(network);
  expect_refusal(looking, ids({1, 30000, 2, 3}), "30000");
  const Tensor ends = looking.run(ids({0, 99, -100, -1}))[0];
  EXPECT_TRUE(std::ranges::equal(ends.values<float>().first(10), ends.values<float>().last(10)));
  expect_refusal(looking, ids({1, 2, 100, 3, 4, 5}), "100");
  expect_refusal(looking, ids({1, -101}), "-101");
  expect_refusal(looking, ids({1, INT64_MAX}), "1073741824 or beyond");
  EXPECT_EQ(looking.run(ids({1, 2}))[1].integer(0), 1);
  EXPECT_EQ(looking.prepare(ids({1, 2})).outputs.size(), 2);
}

TEST_P(OnDevice, AnIndexWhoseResultIsDiscardedIsNoError) {
  const auto masked = [](const Value& keep, const Value& x) {
    return where(keep, x, zeros(DType::Float32, {}));
  };
  const auto is_word = [](const Value& x) { return map(x, [](const Expr& e) { return e < 1000; }); };
  const ir::Lowering tokens = [&](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    const Value hidden = layer_norm(matmul(embedded(x), weights({8, 8})), {-1}, {}, {}, 1e-5);
    return Values{mean(masked(unsqueeze(is_word(x), {2}), hidden), {1})};
  };
  const ir::Lowering bags = [&](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    return Values{masked(is_word(narrow(x, 1, 0, 1)), mean(embedded(x), {1}))};
  };
  Executor by_token = executor(tokens), by_bag = executor(bags);
  expect_reference(by_token, tokens, ids({1, 5000, 2, 7000}));
  expect_refusal(by_token, ids({1, 5000, 500, 3}), "500");
  expect_reference(by_bag, bags, ids({1, 2, 5000, 200}));
  expect_refusal(by_bag, ids({1, 5000, 2, 3}), "5000");
}

TEST_P(OnDevice, IndicesAreCheckedInTheTripsAndBranchesThatRun) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    const Value total = ir::loop(2, {zeros(DType::Float32, {8})}, [&](const Expr& step, const Values& sum) {
      return Values{add(sum[0], embedded(take(take(x, 0, 0), 0, step)))};
    })[0];
    const auto looked_up = [](const Values& operands) { return Values{embedded(operands[0])}; };
    const auto nothing = [](const Values&) { return Values{zeros(DType::Float32, {8})}; };
    return Values{
        total, ir::branch(ir::compute({}, x(1, 0) > 0), {take(take(x, 0, 1), 0, 1)}, looked_up, nothing)[0]};
  };
  Executor looking = executor(network);
  expect_reference(looking, network, ids({1, 2, 300, 0, 400, 500}));
  expect_refusal(looking, ids({200, 2, 3, 0, 4, 5}), "200");
  expect_refusal(looking, ids({1, 2, 3, 1, 400, 5}), "400");
}

TEST_P(OnDevice, IndicesAreCheckedUnderABudget) {
  const ir::Lowering network = [](ir::Trace& trace) { return Values{relu(embedded(trace.inputs()[0]))}; };
  Executor tiled(device, network, {.target = target, .memory_budget = 100 << 10});
  std::vector<int64_t> tokens(8000, 7);
  expect_reference(tiled, network, ids(tokens));
  EXPECT_GT(tiled.prepare(ids(tokens)).tiles, 1);
  tokens[7000] = 101;
  expect_refusal(tiled, ids(tokens), "101");
}

}  // namespace
}  // namespace gingham::runtime
