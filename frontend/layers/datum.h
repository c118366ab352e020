#pragma once

#include <map>
#include <variant>

#include "ir/graph.h"

namespace gingham::frontend::layers {

/// A tensor that passes between layers, with its Keras mask.
struct MaskedTensor {
  ir::Value value;
  /// A Bool tensor over the leading axes of `value`, which is false for masked steps. Absent if none is
  /// masked.
  ir::Value mask;
  /// Keras holds it as float16. We keep float32 until it leaves the model.
  bool half = false;
};

/// An output of an earlier node of a network.
struct Link {
  int node = 0;
  int output = 0;
};

/// What a layer's configuration and its call arguments are made of: JSON's values, and tensors. A tensor is a
/// Link in a network, and a MaskedTensor once the network is being lowered or if it is a constant.
class Datum {
 public:
  using List = std::vector<Datum>;
  using Dict = std::map<std::string, Datum, std::less<>>;

  /// Null.
  Datum() = default;
  Datum(bool value) : value_(value) {}
  Datum(int value) : value_(int64_t{value}) {}
  Datum(int64_t value) : value_(value) {}
  Datum(double value) : value_(value) {}
  Datum(std::string value) : value_(std::move(value)) {}
  Datum(const char* value) : value_(std::string(value)) {}
  Datum(List value) : value_(std::move(value)) {}
  Datum(Dict value) : value_(std::move(value)) {}
  Datum(Link value) : value_(value) {}
  Datum(MaskedTensor value) : value_(std::move(value)) {}
  Datum(const Datum&);
  Datum(Datum&&) noexcept;
  Datum& operator=(const Datum&);
  Datum& operator=(Datum&&) noexcept;
  ~Datum();

  bool is_null() const { return value_.index() == 0; }
  /// The content if it is a T, else null.
  template <typename T>
  const T* as() const {
    return std::get_if<T>(&value_);
  }
  template <typename T>
  T* as() {
    return std::get_if<T>(&value_);
  }

  /// Visits all that is neither a list nor a dictionary, in Keras's order: dictionaries by sorted key.
  void for_each_leaf(const std::function<void(const Datum&)>& visit) const;
  Datum map_leaves(const std::function<Datum(const Datum&)>& change) const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, List, Dict, Link, MaskedTensor> value_;
};

/// A view of a Datum under its name. Reading it as the wrong type throws an Error that gives the name. A
/// fallback stands in for null, which is also what an absent key holds.
class Setting {
 public:
  Setting(std::string_view name, const Datum& datum) : name_(name), datum_(&datum) {}

  /// Whether it is not null.
  explicit operator bool() const { return !datum_->is_null(); }
  const Datum& datum() const { return *datum_; }
  template <typename T>
  bool is() const {
    return datum_->as<T>() != nullptr;
  }
  bool is(std::string_view text) const;
  bool is_number() const { return is<int64_t>() || is<double>(); }

  bool has(std::string_view key) const;
  Setting operator[](std::string_view key) const;
  /// An item of a list, which must be there.
  Setting at(size_t index) const;
  /// The items of a list; none for null, and itself for anything else.
  std::vector<Setting> items() const;

  bool flag(bool fallback = false) const;
  double real(std::optional<double> fallback = {}) const;
  /// Within the range of int32.
  int integer(std::optional<int> fallback = {}) const;
  /// An integer of at least 1.
  int size(std::optional<int> fallback = {}) const;
  std::string text(std::optional<std::string_view> fallback = {}) const;
  /// The place of the text among `choices`. Null gives the first.
  int choice(std::initializer_list<std::string_view> choices) const;
  /// Each of items() as an integer.
  std::vector<int> integers() const;
  /// A size for each of `count` axes, from a list or from one size for all.
  std::vector<int64_t> sizes(int count, std::optional<int> fallback = {}) const;

  /// A tensor, or numbers in nested lists as a constant: Bool, Int32 or Float32, whichever holds them.
  ir::Value tensor() const;
  /// Numbers in nested lists.
  Tensor array(std::optional<DType> dtype = {}) const;
  DType dtype(std::optional<DType> fallback = {}) const;

  [[noreturn]] void reject(std::string_view expected) const;

 private:
  std::string_view name_;
  const Datum* datum_;
};

/// The type with this NumPy name.
std::optional<DType> find_dtype(std::string_view name);

}  // namespace gingham::frontend::layers
