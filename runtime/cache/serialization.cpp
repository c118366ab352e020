#include "runtime/cache/serialization.h"

#include <bit>
#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "codegen/schedule/ranking.h"

// cereal handles numbers and containers, and Boost.PFR the members of structs. The code here keeps
// expressions and nodes shared: each is written where it first occurs, and by its number afterwards.

namespace gingham::runtime {
namespace {

using Out = cereal::BinaryOutputArchive;
using In = cereal::BinaryInputArchive;

struct NotSerializable : std::exception {};

constexpr size_t kNew = SIZE_MAX;

enum class Mark : uint8_t { Node, SharedConstant, End };

struct Writer final : Out {
  using Out::Out;

  void write(const ir::Expr& expr);
  /// Writes the nodes behind `values` that have not been written yet.
  void define(const ir::Values& values);

  /// A key is never read back. It leaves out the elements of every constant, and collects them.
  bool is_key = false;
  SharedConstants constants;
  std::unordered_map<Hash, size_t> exprs, nodes;
};

struct Reader final : In {
  Reader(std::istream& stream, const SharedConstants& shared) : In(stream), constants(shared) {}

  template <typename T>
  T read();
  ir::Expr read_expr();
  ir::Value read_value();

  const SharedConstants& constants;
  std::vector<ir::Expr> exprs;
  std::vector<std::shared_ptr<const ir::Node>> nodes;
};

}  // namespace
}  // namespace gingham::runtime

// cereal finds these overloads through its archives' namespace.
namespace cereal {
using namespace gingham;
using namespace gingham::runtime;

template <typename T>
  requires(std::is_aggregate_v<T> && !std::ranges::range<T>)
void serialize(auto& archive, T& value) {
  boost::pfr::for_each_field(value, [&]<typename Field>(Field& field) {
    if constexpr (!std::is_pointer_v<Field> && !std::is_same_v<Field, ir::HostFunction>) {
      archive(field);
    } else if (field) {
      throw NotSerializable();
    }
  });
}

// GCC 12 crashes when Boost.PFR counts the members of this struct. The binding stops compiling if one is
// added.
void serialize(auto& archive, codegen::Program::Launch& launch) {
  auto& [kernel, bindings, scalars, groups, report, rounds] = launch;
  archive(kernel, bindings, scalars, groups, report, rounds);
}

template <typename T>
void serialize(auto&, std::shared_ptr<T>& pointer) {
  if (pointer) throw NotSerializable();
}

static void save(Out& out, const Tensor& tensor) {
  out(tensor.dtype(), tensor.shape(), binary_data(tensor.bytes().data(), tensor.bytes().size()));
}

static void load(In& in, Tensor& tensor) {
  Reader& reader = static_cast<Reader&>(in);
  const auto dtype = reader.read<DType>();
  tensor = Tensor::uninitialized(dtype, reader.read<Shape>());
  in(binary_data(tensor.mutable_bytes().data(), tensor.bytes().size()));
}

static void save(Out& out, const ir::Value& value) {
  Writer& writer = static_cast<Writer&>(out);
  out(static_cast<bool>(value));
  if (!value) return;
  writer.define({value});
  out(writer.nodes.at(value.node().hash), value.result());
}

static void load(In& in, ir::Value& value) { value = static_cast<Reader&>(in).read_value(); }

static void save(Out& out, const ir::Expr& expr) { static_cast<Writer&>(out).write(expr); }
static void load(In& in, ir::Expr& expr) { expr = static_cast<Reader&>(in).read_expr(); }

// cereal's own code for vectors and variants needs default constructors, which axes, loops and steps lack.
template <typename T>
  requires(!std::default_initializable<T>)
void load(In& in, std::vector<T>& items) {
  Reader& reader = static_cast<Reader&>(in);
  for (auto count = reader.read<size_type>(); count > 0; --count) items.push_back(reader.read<T>());
}

template <typename... T>
void load(In& in, std::variant<T...>& variant) {
  Reader& reader = static_cast<Reader&>(in);
  auto index = reader.read<int32_t>();
  ((index-- == 0 ? void(variant = reader.read<T>()) : void()), ...);
}

}  // namespace cereal

namespace gingham::runtime {
namespace {

/// Any value of the type, to be read into.
template <typename T>
T blank() {
  if constexpr (std::is_same_v<T, ir::Axis> || std::is_same_v<T, ir::Loop> ||
                std::is_same_v<T, codegen::Program::Loop>) {
    return T{ir::Axis(0, 1)};
  } else {
    return T();
  }
}

template <>
codegen::Program::Step blank() {
  return {codegen::Program::Launch()};
}

template <typename T>
T Reader::read() {
  T value = blank<T>();
  (*this)(value);
  return value;
}

void Writer::write(const ir::Expr& expr) {
  if (const auto found = exprs.find(expr.hash()); found != exprs.end()) return void((*this)(found->second));
  if (expr->has_symbols) throw NotSerializable();
  // A key identifies a fresh variable by its number in `exprs` alone.
  auto value = std::bit_cast<int64_t>(expr->value);
  if (is_key && expr.op() == ir::Op::Variable) value = std::min(value, ir::Axis::kFirstFresh);
  (*this)(kNew, expr->op, expr->type, expr->args, value, expr->coefficients);
  if (expr->source) (*this)(ir::loaded(expr));
  exprs.emplace(expr.hash(), exprs.size());
}

ir::Expr Reader::read_expr() {
  if (const auto number = read<size_t>(); number != kNew) return exprs.at(number);
  ir::ExprNode node;
  (*this)(node.op, node.type, node.args, node.value.integer, node.coefficients);
  if (node.op == ir::Op::Load) node.source = read_value().shared_node();
  return exprs.emplace_back(ir::seal(std::move(node)));
}

void Writer::define(const ir::Values& values) {
  const bool known =
      std::ranges::all_of(values, [&](const ir::Value& value) { return nodes.contains(value.node().hash); });
  for (const auto& node : ir::topological_order(known ? ir::Values() : values)) {
    if (nodes.contains(node->hash)) continue;
    if (is_key && std::holds_alternative<ir::Constant>(node->operation))
      constants.emplace(node->hash, ir::Value(node));
    if (constants.contains(node->hash)) {
      (*this)(Mark::SharedConstant, node->hash);
    } else {
      (*this)(Mark::Node, node->operation, node->operands, node->types);
    }
    (*this)(node->origin);
    nodes.emplace(node->hash, nodes.size());
  }
  (*this)(Mark::End);
}

ir::Value Reader::read_value() {
  if (!read<bool>()) return {};
  for (Mark mark{}; (mark = read<Mark>()) != Mark::End;) {
    if (mark == Mark::SharedConstant) {
      nodes.push_back(constants.at(read<Hash>()).shared_node());
      read<std::string>();
      continue;
    }
    ir::Node node;
    (*this)(node.operation, node.operands, node.types);
    nodes.push_back(ir::make_node(std::move(node.operation), std::move(node.operands), std::move(node.types))
                        .at(0)
                        .shared_node());
    (*this)(nodes.back()->origin);
  }
  const auto& node = nodes.at(read<size_t>());
  return ir::Value(node, read<int>());
}

}  // namespace

std::optional<ProgramKey> make_key(const ir::Graph& graph, const ir::Target& target,
                                   codegen::Options options) try {
  std::ostringstream bytes;
  Writer writer(bytes);
  writer.is_key = true;
  writer.define(graph.outputs);  // One walk serves all outputs.
  if (const auto* choices = std::exchange(options.choices, nullptr))
    writer(choices->scope, choices->wanted, choices->by_lot);
  writer(graph, target, options);
  return ProgramKey{hash_text(bytes.view()), std::move(writer.constants)};
} catch (const NotSerializable&) {
  return {};
}

std::optional<std::string> serialize(const codegen::Program& program, const SharedConstants& constants) try {
  std::ostringstream bytes;
  Writer writer(bytes);
  writer.constants = constants;
  writer(program);
  return std::move(bytes).str();
} catch (const NotSerializable&) {
  return {};
}

codegen::Program deserialize(std::string bytes, const SharedConstants& constants) {
  std::istringstream stream(std::move(bytes));
  return Reader(stream, constants).read<codegen::Program>();
}

}  // namespace gingham::runtime
