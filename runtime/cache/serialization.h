#pragma once

#include <cstring>
#include <unordered_map>

#include "ir/graph.h"
#include "runtime/cache/members.h"

// Structs, containers, expressions and graphs as bytes that only this very build can read.

namespace gingham::runtime {

/// Thrown for what bytes cannot stand for: a function, a pointer, or a symbol with its guards.
struct NotFlat : std::exception {};

template <typename T>
concept FlatNumber = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <typename T>
concept FlatOptional = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept FlatVariant = requires { std::variant_size<T>::value; };
template <typename T>
concept FlatTuple = requires { std::tuple_size<T>::value; };

/// Constants that both sides have, by their hashes.
using SharedConstants = std::unordered_map<Hash, ir::Value>;

class FlatWriter {
 public:
  /// What it writes is a key, and cannot be read: it is the same for equal graphs whatever the identities of
  /// their inputs and loops, and leaves out all constants' elements.
  FlatWriter() = default;
  /// Leaves out the elements of these constants.
  explicit FlatWriter(const SharedConstants& shared) : shared_(&shared) {}

  template <typename T>
  void write(const T& value) {
    if constexpr (FlatNumber<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (FlatOptional<T>) {
      write(value.has_value());
      if (value) write(*value);
    } else if constexpr (FlatVariant<T>) {
      write(value.index());
      std::visit([this](const auto& held) { this->write(held); }, value);
    } else if constexpr (FlatTuple<T>) {
      std::apply([this](const auto&... parts) { (this->write(parts), ...); }, value);
    } else if constexpr (std::ranges::range<T>) {
      write(value.size());
      for (const auto& item : value) write(item);
    } else if constexpr (std::is_aggregate_v<T>) {
      write(members_of(value));
    } else if (value) {
      throw NotFlat();
    }
  }
  void write(const std::string& text);
  void write(const Tensor& tensor);
  void write(const ir::Expr& expr);
  void write(const ir::Axis& axis) { write(static_cast<const ir::Expr&>(axis)); }
  void write(const ir::Value& value);
  void write(const ir::Graph& graph);

  std::string bytes;
  /// The constants whose elements were left out.
  SharedConstants constants;

 private:
  /// Writes the nodes behind `values` that have not been written.
  void define(const ir::Values& values);

  const SharedConstants* shared_ = nullptr;
  std::unordered_map<Hash, size_t> exprs_, nodes_;
};

class FlatReader {
 public:
  FlatReader(std::string_view bytes, const SharedConstants& shared) : rest_(bytes), shared_(shared) {}

  template <typename T>
  T read() {
    if constexpr (FlatNumber<T>) {
      T value;
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
      return value;
    } else if constexpr (requires { read_special(std::type_identity<T>()); }) {
      return read_special(std::type_identity<T>());
    } else if constexpr (FlatOptional<T>) {
      return read<bool>() ? T(read<typename T::value_type>()) : std::nullopt;
    } else if constexpr (FlatVariant<T>) {
      return read_alternative<T>(read<size_t>());
    } else if constexpr (FlatTuple<T>) {
      return read_parts<T, T>(std::make_index_sequence<std::tuple_size_v<T>>());
    } else if constexpr (std::ranges::range<T>) {
      T items;
      for (auto count = read<size_t>(); count > 0; --count)
        items.insert(items.end(), read<typename T::value_type>());
      return items;
    } else if constexpr (std::is_aggregate_v<T>) {
      using Members = decltype(members_of(std::declval<T>()));
      return read_parts<T, Members>(std::make_index_sequence<std::tuple_size_v<Members>>());
    } else {
      return {};
    }
  }

 private:
  std::string_view take(size_t count);
  std::string read_special(std::type_identity<std::string>);
  Tensor read_special(std::type_identity<Tensor>);
  ir::Expr read_special(std::type_identity<ir::Expr>);
  ir::Axis read_special(std::type_identity<ir::Axis>);
  ir::Value read_special(std::type_identity<ir::Value>);

  template <typename T, typename Parts, size_t... I>
  T read_parts(std::index_sequence<I...>) {
    return T{read<std::remove_cvref_t<std::tuple_element_t<I, Parts>>>()...};
  }

  template <typename T, size_t I = 0>
  T read_alternative(size_t index) {
    if constexpr (I + 1 < std::variant_size_v<T>) {
      if (index > I) return read_alternative<T, I + 1>(index);
    }
    return T(std::in_place_index<I>, read<std::variant_alternative_t<I, T>>());
  }

  std::string_view rest_;
  const SharedConstants& shared_;
  std::vector<ir::Expr> exprs_;
  std::vector<std::shared_ptr<const ir::Node>> nodes_;
};

}  // namespace gingham::runtime
