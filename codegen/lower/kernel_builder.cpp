#include "codegen/lower/kernel_builder.h"

#include <algorithm>
#include <numeric>

#include "codegen/lower/legalize.h"
#include "support/containers.h"

namespace gingham::codegen {
namespace {

int64_t lanes_of(const Expr& expr) {
  int64_t lanes = 1;
  visit(expr, [&](const Expr& part) {
    if (part.op() == Op::Variable && is_vector(part)) lanes = size_hint(part.arg(0));
    return is_vector(part);
  });
  return lanes;
}

/// The type of the array that holds a buffer: devices have no 4-bit, bfloat16 or bool arrays.
DType array_type(DType stored, const Target& target) {
  if (is_soft_float(stored, target)) return DType::UInt64;
  if (stored == DType::BFloat16) return DType::UInt16;
  return stored == DType::Bool || bits(stored) == 4 ? DType::UInt8 : stored;
}

Expr read_element(int array, DType stored, const Expr& offset, const Expr& mask, const Target& target) {
  if (bits(stored) >= 32) return read(array, array_type(stored, target), offset, mask);
  if (stored == DType::Float16) return read(array, DType::Float32, offset, mask);
  if (stored == DType::BFloat16)
    return bitcast(DType::Float32, read(array, DType::Int32, offset, mask) << 16);
  if (bits(stored) != 4) return read(array, DType::Int32, offset, mask);
  const Expr half = (read(array, DType::Int32, offset / 2, mask) >> (offset % 2 * 4)) & 15;
  return is_signed(stored) ? (half ^ 8) - 8 : half;
}

Expr in_bank(const Buffer& buffer, int bank, const Expr& offset) {
  const Expr from = bank == 0 ? Expr(true) : offset >= bank * buffer.bank_elements;
  return bank + 1 == buffer.banks ? from : from & (offset < (bank + 1) * buffer.bank_elements);
}

}  // namespace

KernelBuilder::KernelBuilder(const Context& context, int64_t threads)
    : context_(context), resolve_(legalization(context.target, [this](const Expr& expr, Rewriter& rewrite) {
        return leaf(expr, rewrite);
      })) {
  result_.kernel.thread = Axis(result_.kernel.thread.identity(), threads);
}

Axis KernelBuilder::variable(const Expr& extent) {
  // Identities that would share the lane's bit are skipped.
  if (++identities_ % 64 == 0) ++identities_;
  return {identities_, extent};
}

Expr KernelBuilder::group(const Expr& count) {
  resolve_(count);
  result_.kernel.group = Axis(result_.kernel.group.identity(), count);
  return result_.kernel.group + 0;
}

Expr KernelBuilder::let(const Expr& value, const Expr& extent) {
  if (extent.is(1)) return 0;
  if (value.op() == Op::Literal || (value.op() == Op::Variable && value.arg(0) == extent)) return value;
  const Axis name = variable(extent);
  append({Let{name, resolve_(value)}});
  return name;
}

void KernelBuilder::loop(const Expr& begin, const Expr& end, const Expr& extent, int64_t trips,
                         const std::function<void(const Expr&)>& body) {
  if ((end - begin).is(0)) return;
  if ((end - begin).is(1)) return body(let(begin, extent));
  const Axis counter = variable(extent);
  For statement{counter, resolve_(begin), resolve_(end), trips};
  blocks_.emplace_back();
  body(counter);
  statement.body = take_last(blocks_);
  append({std::move(statement)});
}

void KernelBuilder::loop(const Expr& count, const std::function<void(const Expr&)>& body) {
  loop(0, count, count, size_hint(count), body);
}

void KernelBuilder::unrolled_loop(int64_t count, const std::function<void(const Expr&)>& body) {
  loop(count, body);
  if (count > 1) std::get<For>(blocks_.back().back().kind).unrolled = true;
}

void KernelBuilder::when(const Expr& condition, const std::function<void()>& body) {
  if (condition.is(0)) return;
  When statement{resolve_(condition)};
  blocks_.emplace_back();
  body();
  statement.body = take_last(blocks_);
  append({std::move(statement)});
}

void KernelBuilder::barrier() {
  if (threads() > 1) append({Barrier{}});
}

int64_t KernelBuilder::subgroup_size() const {
  const int64_t size = context_.target.features.subgroups ? context_.target.limits.subgroup_size : 0;
  return size > 0 && threads() % size == 0 ? size : 1;
}

void KernelBuilder::subgroup_barrier() {
  result_.kernel.subgroups = true;
  append({Barrier{.subgroup = true}});
}

Expr KernelBuilder::shuffle(const Expr& value, int64_t distance) {
  std::vector<Array>& arrays = result_.kernel.arrays;
  const int id = static_cast<int>(arrays.size());
  arrays.push_back({Array::Space::Register, computed_type(value.type(), context_.target), 1, true});
  result_.kernel.subgroups = true;
  append({Shuffle{id, resolve_(value), distance}});
  return read(id, value.type(), 0);
}

int KernelBuilder::declare_matrix(Matrix use) {
  result_.kernel.subgroups = true;
  result_.kernel.matrices.push_back(use);
  return static_cast<int>(result_.kernel.matrices.size()) - 1;
}

void KernelBuilder::move_matrix(int matrix, const Value& tile, const Dims& index, bool column_major) {
  const Layout layout = context_.layouts[tile];
  const int id = array(layout.buffer, 0);
  result_.kernel.arrays[id].vectors = result_.kernel.arrays[id].written = true;
  append({MatrixMove{matrix, id, resolve_(layout.offset_of(index)),
                     size_hint(layout.strides[index.size() - 2]), column_major}});
}

void KernelBuilder::multiply_matrices(int sum, int left, int right) {
  append({MatrixProduct{sum, left, right}});
}

Expr KernelBuilder::declare(const Expr& value, int64_t lanes) {
  std::vector<Array>& arrays = result_.kernel.arrays;
  arrays.push_back({Array::Space::Register, computed_type(value.type(), context_.target), lanes, true});
  const Expr place = read(static_cast<int>(arrays.size()) - 1, value.type(), lane_axis(lanes) + 0);
  assign(place, value);
  return place;
}

Expr KernelBuilder::fetch(const Expr& load, int64_t lanes, std::optional<Expr> place) {
  Expr value = resolve_(load);
  std::vector<Array>& arrays = result_.kernel.arrays;
  // It is no plain read if the tensor is packed, or is sure to be missed.
  const bool plain = value.op() == Op::Read && context_.layouts.buffer_of(loaded(load)).banks == 1;
  if (!place) {
    const bool halves = plain && lanes > 1 && arrays[value->value.integer].stored == DType::Float16;
    arrays.push_back({Array::Space::Register, halves ? DType::Float16 : value.type(), lanes, true});
    place = read(static_cast<int>(arrays.size()) - 1, load.type(), lane_axis(lanes) + 0);
  }
  if (plain && context_.target.language == Language::Glsl) {
    // Mesa branches around a masked load and waits inside the branch, so a miss reads the array's start.
    const Expr lane = lane_axis(lanes), start = select(value.arg(1), (value.arg(0) - lane) / lanes, 0);
    value = read(static_cast<int>(value->value.integer), value.type(), start * lanes + lane);
  }
  append({Write{static_cast<int>((*place)->value.integer), place->arg(0), value, true, lanes}});
  return *place;
}

Expr KernelBuilder::landed(const Expr& load, const Expr& place) const {
  if (load.op() != Op::Load || context_.target.language != Language::Glsl) return place;
  return select(bounds(loaded(load), load.args()), place, Expr::integer(place.type(), 0));
}

void KernelBuilder::assign(const Expr& place, const Expr& value) {
  const int id = static_cast<int>(place->value.integer);
  append({Write{id, place.arg(0), resolve_(value), true, result_.kernel.arrays[id].size}});
}

void KernelBuilder::add_product(const Expr& place, const Expr& a, const Expr& b) {
  assign(place, is_float(place.type()) ? fma(a, b, place) : a * b + place);
}

int KernelBuilder::array(int buffer, int bank) {
  std::vector<Array>& arrays = result_.kernel.arrays;
  const auto [place, added] =
      arrays_.emplace(BoundKernel::Bank{buffer, bank}, static_cast<int>(arrays.size()));
  if (added) {
    const Buffer& memory = context_.layouts.buffers()[buffer];
    const bool local = memory.kind == Buffer::Kind::Local;
    arrays.push_back({local ? Array::Space::Local : Array::Space::Global,
                      array_type(memory.stored, context_.target), local ? size_hint(memory.elements) : 0});
    if (!local) result_.bindings.push_back(place->first);
  }
  return place->second;
}

int KernelBuilder::array(int buffer, int bank, const Expr& offset) {
  const int id = array(buffer, bank);
  Array& accessed = result_.kernel.arrays[id];
  accessed.vectors |=
      accessed.space == Array::Space::Local && bits(accessed.stored) <= 32 && lanes_of(offset) == 4;
  return id;
}

Expr KernelBuilder::locate(const Value& tensor, const Dims& index) {
  constexpr size_t kMostOrigins = 8;
  Layout layout = context_.layouts[tensor];
  // Where a part lies in its concatenation comes with the launch, so that the kernels of all parts are one.
  const int64_t origin = layout.offset.as_integer().value_or(0), unit = std::gcd(origin, 16);
  const Buffer& buffer = context_.layouts.buffers()[layout.buffer];
  if (origin > 0 && buffer.banks == 1 && !origins_.contains(origin) && origins_.size() < kMostOrigins) {
    result_.arguments.emplace_back(origin / unit);
    origins_[origin] = result_.kernel.scalars.emplace_back(variable(buffer.bank_elements / unit)) * unit;
  }
  if (origins_.contains(origin) && buffer.banks == 1) layout.offset = origins_.at(origin);
  return layout.offset_of(index);
}

Expr KernelBuilder::bounds(const Value& tensor, const Dims& index) const {
  // Only the compiler's own loops index a tile.
  const bool local = context_.layouts.buffer_of(tensor).kind == Buffer::Kind::Local;
  return local ? Expr(true) : inside(index, tensor.shape());
}

Expr KernelBuilder::load(const Expr& expr, Rewriter& rewrite) {
  const Layout layout = context_.layouts[loaded(expr)];
  const Buffer buffer = context_.layouts.buffers()[layout.buffer];
  const Expr offset = rewrite(locate(loaded(expr), expr.args())),
             mask = rewrite(bounds(loaded(expr), expr.args()));
  std::optional<Expr> element;
  for (int bank = 0; bank < buffer.banks; ++bank) {
    const Expr here = in_bank(buffer, bank, offset);
    if (here.is(0)) continue;
    const Expr part = read_element(array(layout.buffer, bank, offset), buffer.stored,
                                   offset - bank * buffer.bank_elements, mask & here, context_.target);
    element = element ? select(here, part, *element) : part;
  }
  return expr.type() == DType::Bool ? ne(*element, 0) : *element;
}

Expr KernelBuilder::leaf(const Expr& expr, Rewriter& rewrite) {
  if (expr.op() == Op::Load) return load(expr, rewrite);
  if (expr.op() == Op::Variable && expr->value.integer < Axis::kFirstFresh) return expr;
  result_.arguments.push_back(expr);
  return result_.kernel.scalars.emplace_back(expr.op() == Op::Symbol ? expr : Expr(variable(expr.arg(0))));
}

Expr KernelBuilder::narrowed(const Buffer& buffer, const Expr& value, const Expr& wanted) {
  const double largest = largest_finite(buffer.stored);
  const Expr held = declare(cast(DType::Float32, value), lanes_of(value));
  const Expr too_large = (abs(held) > largest) & (abs(held) < highest(DType::Float32));
  const Expr saturated = select(too_large, select(held < 0, Expr(-largest), Expr(largest)), held);
  // No finite float32 is more than one step beyond the largest bfloat16.
  if (buffer.stored == DType::BFloat16)
    return bitcast(DType::Int32, cast(DType::Float32, cast(DType::BFloat16, saturated))) >> 16;
  if (buffer.range_check) observe(*buffer.range_check, held, wanted & (abs(held) < highest(DType::Float32)));
  return saturated;
}

Expr KernelBuilder::counter(int64_t lanes) {
  const Expr place = declare(Expr::integer(DType::Int32, 0), lanes);
  Statement clearing = take_last(blocks_.back());
  blocks_.front().insert(blocks_.front().begin(), std::move(clearing));
  return place;
}

void KernelBuilder::observe(int range_check, const Expr& value, const Expr& wanted) {
  const int64_t lanes = std::max(lanes_of(value), lanes_of(wanted));
  const Expr zero = Expr::integer(DType::Int32, 0);
  const Expr magnitude = declare(select(wanted, bitcast(DType::Int32, value) & 0x7fffffff, zero), lanes);
  std::vector<Expr>& registers = observed_[{range_check, lanes}];
  const size_t count =
      context_.layouts.buffers().range_checks()[range_check].kind == RangeCheck::Kind::Float16 ? 1 : 3;
  while (registers.size() < count) registers.push_back(counter(lanes));
  assign(registers[0], max(registers[0], magnitude));
  if (count == 1) return;
  assign(registers[1], registers[1] + (magnitude >> 23));
  assign(registers[2], registers[2] + min(magnitude >> 23, 1));
}

void KernelBuilder::report_ranges() {
  const Buffers& buffers = context_.layouts.buffers();
  for (const auto& [key, registers] : observed_) {
    const RangeCheck& range_check = buffers.range_checks()[key.first];
    const Axis lane = lane_axis(key.second);
    const auto over_lanes = [&](Op op, const Expr& vector) {
      Expr all = substitute(vector, {lane}, {0});
      for (int64_t i = 1; i < size_hint(lane.extent()); ++i)
        all = apply(op, {all, substitute(vector, {lane}, {i})});
      return declare(all, 1);
    };
    const int words = array(buffers.range_words(), 0);
    result_.kernel.arrays[words].written = true;
    result_.arguments.emplace_back(range_check.first);
    const Expr first = result_.kernel.scalars.emplace_back(variable(Symbols::kLargest));
    const Expr peak = over_lanes(Op::Max, registers[0]);
    const auto report = [&](const Expr& word, Op op, const Expr& value, const Expr& wanted) {
      append({Write{words, first + word, resolve_(value), wanted, 1, op}});
    };
    if (range_check.kind == RangeCheck::Kind::Float16) {
      // Any thread reports an overflow. A GPU has too many threads for all to report that they met none.
      const Expr group = result_.kernel.group + 0;
      const Expr sampled = threads() == 1 ? Expr(true) : (group < 4) | (eq(thread(), 0) & eq(group % 16, 0));
      report(0, Op::Max, peak, sampled | (bitcast(DType::Float32, peak) > largest_finite(DType::Float16)));
      continue;
    }
    const Expr slot = thread() % range_check.slots, terms = over_lanes(Op::Add, registers[2]);
    const Expr mean = cast(DType::UInt32, over_lanes(Op::Add, registers[1])) / cast(DType::UInt32, terms);
    report(slot, Op::Max, peak, terms > 0);
    report(slot + range_check.slots, Op::Add, cast(DType::Int32, mean), terms > 0);
    report(slot + 2 * range_check.slots, Op::Add, Expr::integer(DType::Int32, 1), terms > 0);
  }
}

void KernelBuilder::store(const Value& target, const Dims& index, const Expr& value, const Expr& mask) {
  const Layout layout = context_.layouts[target];
  const Buffer buffer = context_.layouts.buffers()[layout.buffer];
  const Expr element = resolve_(value.type() == DType::Bool ? cast(DType::Int32, value)
                                : bits(buffer.stored) == 16 && buffer.kind != Buffer::Kind::Local
                                    ? narrowed(buffer, value, mask & bounds(target, index))
                                    : value);
  const Expr offset = resolve_(locate(target, index)), wanted = resolve_(mask & bounds(target, index));
  for (int bank = 0; bank < buffer.banks; ++bank) {
    const Expr here = wanted & in_bank(buffer, bank, offset);
    if (here.is(0)) continue;
    const int id = array(layout.buffer, bank, offset);
    result_.kernel.arrays[id].written = true;
    append({Write{id, offset - bank * buffer.bank_elements, element, here,
                  std::max({lanes_of(offset), lanes_of(element), lanes_of(here)})}});
  }
}

void KernelBuilder::prefetch(const Expr& load, const Expr& distance) {
  const Layout layout = context_.layouts[loaded(load)];
  if (context_.layouts.buffers()[layout.buffer].banks > 1) return;
  append({Prefetch{array(layout.buffer, 0), resolve_(layout.offset_of(load.args()) + distance)}});
}

BoundKernel KernelBuilder::finish() && {
  report_ranges();
  result_.kernel.body = std::move(blocks_.front());
  return std::move(result_);
}

}  // namespace gingham::codegen
