#include <algorithm>
#include <cmath>

#include "frontend/onnx/operators/table.h"
#include "support/log.h"

// Operators whose results have a size that depends on the data, and the user's own. They run on the CPU.

namespace gingham::frontend::onnx {
namespace {

using Tensors = std::vector<Tensor>;

Values on_host(Call& c, const Values& operands, const ir::HostFunction& function) {
  log_once(
      LogLevel::Notice,
      fmt::format("{} runs on the CPU, since the size of its result depends on the data", c.node().kind));
  return c.trace().call_host(c.node().kind, function, operands);
}

Tensor vector_of(const std::vector<int64_t>& values) { return {{std::ssize(values)}, values}; }

/// (axes, count): the coordinates of the elements that are true.
Tensors true_places(std::span<const Tensor> inputs) {
  const Shape& shape = inputs[0].shape();
  std::vector<int64_t> offsets;
  for (int64_t i = 0; i < inputs[0].size(); ++i) {
    if (inputs[0].bytes()[i] != std::byte{0}) offsets.push_back(i);
  }
  Tensor places(DType::Int64, {std::ssize(shape), std::ssize(offsets)});
  const std::span<int64_t> coordinates = places.mutable_values<int64_t>();
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (size_t i = 0; i < offsets.size(); ++i) {
      coordinates[axis * offsets.size() + i] = offsets[i] % shape[axis];
      offsets[i] /= shape[axis];
    }
  }
  return {places};
}

Value compress(Call& c) {
  require_rank(c[1], 1, "the condition");
  const Value chosen = take(on_host(c, {cast(c[1], DType::Bool)}, true_places)[0], 0, 0);
  return c.has("axis") ? gather(c[0], chosen, c.axis(c[0].rank(), {}), Bounds::Checked)
                       : gather(reshape(c[0], {-1}), chosen, 0, Bounds::Checked);
}

/// For the distinct rows of a matrix: where each comes first, which of them each row is, and how often each
/// comes.
Tensors distinct_rows(const Tensor& rows, bool sorted) {
  const int64_t count = rows.shape()[0], width = rows.shape()[1];
  const auto element_less = [&](int64_t a, int64_t b) {
    if (rows.dtype() == DType::UInt64)
      return static_cast<uint64_t>(rows.integer(a)) < static_cast<uint64_t>(rows.integer(b));
    if (!is_float(rows.dtype())) return rows.integer(a) < rows.integer(b);
    return !std::isnan(rows.real(a)) && !(rows.real(a) >= rows.real(b));
  };
  const auto row_less = [&](int64_t a, int64_t b) {
    for (int64_t i = 0; i < width; ++i) {
      if (element_less(a * width + i, b * width + i)) return true;
      if (element_less(b * width + i, a * width + i)) return false;
    }
    return false;
  };
  std::map<int64_t, std::vector<int64_t>, decltype(row_less)> equals(row_less);
  for (int64_t row = 0; row < count; ++row) equals[row].push_back(row);
  std::vector<std::vector<int64_t>> groups;
  for (auto& [first, group] : equals) groups.push_back(std::move(group));
  if (!sorted) std::ranges::sort(groups);
  std::vector<int64_t> firsts, inverse(count), counts;
  for (const std::vector<int64_t>& group : groups) {
    for (int64_t row : group) inverse[row] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  return {vector_of(firsts), vector_of(inverse), vector_of(counts)};
}

Values unique(Call& c) {
  const Value x = c.has("axis") ? c[0] : reshape(c[0], {-1});
  const int axis = c.axis(x.rank(), 0);
  const Value first = move_axis(x, axis, 0);
  const Value rows = reshape(first, {first.dim(0), ir::product(part(first.shape(), 1, x.rank()))});
  Values results = on_host(c, {rows}, [sorted = c.flag("sorted", true)](std::span<const Tensor> inputs) {
    return distinct_rows(inputs[0], sorted);
  });
  results.insert(results.begin(), gather(x, results[0], axis));
  return results;
}

struct Box {
  float top, left, bottom, right;

  float area() const { return std::max(bottom - top, 0.F) * std::max(right - left, 0.F); }
  float overlap(const Box& other) const {
    const float shared = Box{std::max(top, other.top), std::max(left, other.left),
                             std::min(bottom, other.bottom), std::min(right, other.right)}
                             .area();
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

Box box_at(const Tensor& boxes, int64_t number, bool centred) {
  const auto at = [&](int i) { return static_cast<float>(boxes.real(number * 4 + i)); };
  if (centred) return {at(1) - at(3) / 2, at(0) - at(2) / 2, at(1) + at(3) / 2, at(0) + at(2) / 2};
  return {std::min(at(0), at(2)), std::min(at(1), at(3)), std::max(at(0), at(2)), std::max(at(1), at(3))};
}

/// From boxes, scores and the three limits to rows of (batch, class, box).
Tensors best_boxes(std::span<const Tensor> inputs, bool centred) {
  const Tensor& scores = inputs[1];
  const int64_t classes = scores.shape()[1], count = scores.shape()[2], most = inputs[2].integer(0);
  const double most_overlap = inputs[3].real(0), least_score = inputs[4].real(0);
  std::vector<int64_t> chosen;
  for (int64_t row = 0; row < scores.shape()[0] * classes; ++row) {
    std::vector<std::pair<double, int64_t>> candidates;
    for (int64_t i = 0; i < count; ++i) {
      const double score = scores.real(row * count + i);
      if (score > least_score) candidates.emplace_back(-score, i);
    }
    std::ranges::sort(candidates);
    std::vector<Box> kept;
    for (const auto& [score, i] : candidates) {
      if (std::ssize(kept) >= most) break;
      const Box box = box_at(inputs[0], row / classes * count + i, centred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlap(other) > most_overlap; }))
        continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {row / classes, row % classes, i});
    }
  }
  return {vector_of(chosen).reshaped({std::ssize(chosen) / 3, 3})};
}

Values non_max_suppression(Call& c) {
  require_rank(c[1], 3, "the scores");
  require_shape(c[0], {c[1].dim(0), c[1].dim(2), 4}, "the boxes");
  const auto limit = [&](int input, DType dtype, const Expr& otherwise) {
    return full(dtype, {},
                c.has(input) && !ir::product(c[input].shape()).is(0) ? c.scalar(input) : otherwise);
  };
  const Values operands{c[0], c[1], limit(2, DType::Int64, 0), limit(3, DType::Float32, 0),
                        limit(4, DType::Float32, ir::lowest(DType::Float32))};
  return on_host(c, operands, [centred = c.flag("center_point_box")](std::span<const Tensor> inputs) {
    return best_boxes(inputs, centred);
  });
}

OperatorAttributes public_attributes(const Attributes& attributes) {
  OperatorAttributes result;
  for (const auto& [name, attribute] : attributes) {
    const bool is_list = attribute.is_list;
    const auto numbers = [&](const auto& list) {
      return Tensor(is_list || list.size() != 1 ? Shape{std::ssize(list)} : Shape{}, list);
    };
    if (const auto* integers = std::get_if<std::vector<int64_t>>(&attribute.value)) {
      result[name] = numbers(*integers);
    } else if (const auto* floats = std::get_if<std::vector<float>>(&attribute.value)) {
      result[name] = numbers(*floats);
    } else if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) {
      result[name] = *tensor;
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.value)) {
      result[name] = *texts;
      if (!is_list && texts->size() == 1) result[name] = texts->front();
    } else {
      fail("the attribute '{}' is of a kind that a host operator cannot be given", name);
    }
  }
  return result;
}

}  // namespace

Results call_user(Call& call, const HostOperator& function) {
  Values operands;
  for (int input = 0; input < call.input_count(); ++input) {
    operands.push_back(call.has(input) ? call[input] : ir::constant(Tensor()));
  }
  const auto bound = [function, attributes = public_attributes(call.attributes())](
                         std::span<const Tensor> inputs) { return function(inputs, attributes); };
  const Values results = call.trace().call_host(call.node().kind, bound, operands);
  if (std::ssize(results) < call.output_count()) {
    fail("the host operator gave {} results for {} outputs", results.size(), call.output_count());
  }
  return results;
}

Table host_operators() {
  return {
      {"Compress", compress},
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", [](Call& c) { return on_host(c, {cast(c[0], DType::Bool)}, true_places); }},
      {"Unique", unique},
  };
}

}  // namespace gingham::frontend::onnx
