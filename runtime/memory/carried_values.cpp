#include "runtime/memory/carried_values.h"

#include <algorithm>

#include "runtime/execute/transfer_queue.h"

namespace gingham::runtime {

namespace {

using Kind = ir::Carry::Size::Kind;

bool is_ambiguous(const ir::Carry& carry) {
  return std::ranges::count(carry.shape, Kind::Unknown, &ir::Carry::Size::kind) > 0;
}

}  // namespace

CarriedValues::CarriedValues(std::vector<ir::Carry> carries)
    : carries_(std::move(carries)), variables_(carries_.size()) {
  std::ranges::sort(carries_, {}, &ir::Carry::input);
}

std::vector<Operand> CarriedValues::among(std::span<const Operand> inputs, devices::Device& device) {
  std::vector<Operand> all(inputs.begin(), inputs.end());
  for (size_t i = 0; i < carries_.size(); ++i) {
    if (!started_) {
      Shape shape;
      for (const auto& [kind, value] : carries_[i].shape) {
        const bool batch = kind == Kind::Batch || (kind == Kind::Unknown && unknown_is_batch_);
        shape.push_back(!batch ? value : inputs[value].shape().empty() ? 1 : inputs[value].shape()[0]);
      }
      TransferQueue(device).write(Tensor(carries_[i].dtype, shape), variables_[i]);
    }
    all.insert(all.begin() + static_cast<int64_t>(carries_[i].input), variables_[i].value);
  }
  return all;
}

std::vector<Destination> CarriedValues::among(std::span<const Destination> destinations) {
  std::vector<Destination> all(std::max(destinations.size() + carries_.size(),
                                        std::ranges::max(carries_, {}, &ir::Carry::output).output + 1));
  for (size_t i = 0; i < carries_.size(); ++i) all[carries_[i].output].variable = &variables_[i];
  auto next = destinations.begin();
  for (Destination& destination : all) {
    if (!destination.variable && next != destinations.end()) destination = *next++;
  }
  return all;
}

bool CarriedValues::was_misread(std::span<const Operand> outputs) const {
  return !started_ && !unknown_is_batch_ && std::ranges::any_of(carries_, [&](const ir::Carry& carry) {
    const Operand& output = outputs[carry.output];
    return is_ambiguous(carry) && output.array && element_count(output.shape()) == 0;
  });
}

bool CarriedValues::guess_again() {
  if (started_ || std::ranges::none_of(carries_, is_ambiguous)) return false;
  return unknown_is_batch_ = !unknown_is_batch_;
}

void CarriedValues::commit(Budget& budget) {
  started_ = true;
  for (const Variable& variable : variables_) {
    for (const auto& block : variable.value.array->blocks) budget.note(block);
  }
}

void CarriedValues::reset() {
  started_ = unknown_is_batch_ = false;
  std::ranges::fill(variables_, Variable());
}

}  // namespace gingham::runtime
