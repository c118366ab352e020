#include "frontend/layers/datum.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/build.h"
#include "support/fail.h"

namespace gingham::frontend::layers {
namespace {

std::string describe(const Datum& datum) {
  if (const auto* flag = datum.as<bool>()) return *flag ? "true" : "false";
  if (const auto* integer = datum.as<int64_t>()) return std::to_string(*integer);
  if (const auto* real = datum.as<double>()) return fmt::format("{}", *real);
  if (const auto* text = datum.as<std::string>()) return fmt::format("'{:.60}'", *text);
  if (const auto* list = datum.as<Datum::List>()) return fmt::format("a list of {}", list->size());
  if (datum.as<Datum::Dict>()) return "a dictionary";
  return datum.is_null() ? "missing" : "a tensor";
}

/// Appends the leaves of lists nested as `shape` says. False if they are nested otherwise.
bool collect(const Datum& datum, std::span<const int64_t> shape, std::vector<const Datum*>& leaves) {
  const auto* list = datum.as<Datum::List>();
  if (shape.empty()) {
    leaves.push_back(&datum);
    return datum.as<bool>() || datum.as<int64_t>() || datum.as<double>();
  }
  return list && list->size() == shape[0] && std::ranges::all_of(*list, [&](const Datum& item) {
           return collect(item, shape.subspan(1), leaves);
         });
}

}  // namespace

Datum::Datum(const Datum&) = default;
Datum::Datum(Datum&&) noexcept = default;
Datum& Datum::operator=(const Datum&) = default;
Datum& Datum::operator=(Datum&&) noexcept = default;
Datum::~Datum() = default;

void Datum::for_each_leaf(const std::function<void(const Datum&)>& visit) const {
  if (const auto* list = as<List>()) {
    for (const Datum& item : *list) item.for_each_leaf(visit);
  } else if (const auto* dict = as<Dict>()) {
    for (const auto& [key, item] : *dict) item.for_each_leaf(visit);
  } else {
    visit(*this);
  }
}

Datum Datum::map_leaves(const std::function<Datum(const Datum&)>& change) const {
  if (const auto* list = as<List>()) {
    List changed;
    for (const Datum& item : *list) changed.push_back(item.map_leaves(change));
    return changed;
  }
  if (const auto* dict = as<Dict>()) {
    Dict changed;
    for (const auto& [key, item] : *dict) changed[key] = item.map_leaves(change);
    return changed;
  }
  return change(*this);
}

bool Setting::is(std::string_view text) const {
  return is<std::string>() && *datum_->as<std::string>() == text;
}

bool Setting::has(std::string_view key) const {
  return is<Datum::Dict>() && datum_->as<Datum::Dict>()->contains(key);
}

Setting Setting::operator[](std::string_view key) const {
  static const Datum null;
  return {key, has(key) ? datum_->as<Datum::Dict>()->find(key)->second : null};
}

Setting Setting::at(size_t index) const {
  const auto* list = datum_->as<Datum::List>();
  if (!list || index >= list->size()) reject(fmt::format("a list of at least {}", index + 1));
  return {name_, (*list)[index]};
}

std::vector<Setting> Setting::items() const {
  std::vector<Setting> items;
  if (const auto* list = datum_->as<Datum::List>()) {
    for (const Datum& item : *list) items.emplace_back(name_, item);
  } else if (*this) {
    items.push_back(*this);
  }
  return items;
}

bool Setting::flag(bool fallback) const {
  if (!*this) return fallback;
  if (is<int64_t>()) return *datum_->as<int64_t>() != 0;
  if (!is<bool>()) reject("true or false");
  return *datum_->as<bool>();
}

double Setting::real(std::optional<double> fallback) const {
  if (!*this && fallback) return *fallback;
  if (is<int64_t>()) return static_cast<double>(*datum_->as<int64_t>());
  if (!is<double>()) reject("a number");
  return *datum_->as<double>();
}

int Setting::integer(std::optional<int> fallback) const {
  if (!*this && fallback) return *fallback;
  const double value = is_number() ? real() : 0.5;
  if (value != std::trunc(value) || std::abs(value) > std::numeric_limits<int>::max()) reject("an integer");
  return static_cast<int>(value);
}

int Setting::size(std::optional<int> fallback) const {
  const int value = integer(fallback);
  if (value < 1 || value > ir::Symbols::kLargest) reject("a positive size");
  return value;
}

std::string Setting::text(std::optional<std::string_view> fallback) const {
  if (!*this && fallback) return std::string(*fallback);
  if (!is<std::string>()) reject("text");
  return *datum_->as<std::string>();
}

int Setting::choice(std::initializer_list<std::string_view> choices) const {
  if (!*this) return 0;
  std::string listed;
  for (int i = 0; const std::string_view choice : choices) {
    if (is(choice)) return i;
    listed += fmt::format("{}'{}'", i++ == 0 ? "" : " or ", choice);
  }
  reject(listed);
}

std::vector<int> Setting::integers() const {
  std::vector<int> values;
  for (const Setting& item : items()) values.push_back(item.integer());
  return values;
}

std::vector<int64_t> Setting::sizes(int count, std::optional<int> fallback) const {
  if (!is<Datum::List>()) return std::vector<int64_t>(count, size(fallback));
  std::vector<int64_t> values;
  for (const Setting& item : items()) values.push_back(item.size());
  if (values.size() != count) reject(fmt::format("a list of {}", count));
  return values;
}

ir::Value Setting::tensor() const {
  return is<MaskedTensor>() ? datum_->as<MaskedTensor>()->value : ir::constant(array());
}

Tensor Setting::array(std::optional<DType> dtype) const {
  Shape shape;
  for (const auto* list = datum_->as<Datum::List>(); list;) {
    shape.push_back(std::ssize(*list));
    list = list->empty() ? nullptr : list->front().as<Datum::List>();
  }
  std::vector<const Datum*> leaves;
  if (!collect(*datum_, shape, leaves)) reject("a tensor or an array of numbers");
  DType widest = DType::Bool;
  for (const Datum* leaf : leaves) {
    if (!leaf->as<bool>()) widest = std::max(widest, leaf->as<double>() ? DType::Float32 : DType::Int32);
  }
  Tensor array(dtype.value_or(widest), shape);
  for (int64_t i = 0; const Datum* leaf : leaves) {
    if (const auto* real = leaf->as<double>()) {
      array.set_real(i++, *real);
    } else {
      array.set_integer(i++, leaf->as<bool>() ? *leaf->as<bool>() : *leaf->as<int64_t>());
    }
  }
  return array;
}

DType Setting::dtype(std::optional<DType> fallback) const {
  if (!*this && fallback) return *fallback;
  const std::optional<DType> dtype = find_dtype(text());
  if (!dtype) reject("a type of real numbers, integers or truth values");
  return *dtype;
}

void Setting::reject(std::string_view expected) const {
  fail("'{}' must be {}, but is {}", name_, expected, describe(*datum_));
}

std::optional<DType> find_dtype(std::string_view text) {
  for (int i = 0; i < static_cast<int>(DType::Index); ++i) {
    if (name(static_cast<DType>(i)) == text) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace gingham::frontend::layers
