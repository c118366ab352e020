#include <fmt/format.h>

#include "codegen/dialect.h"
#include "ir/symbols.h"

namespace gingham::codegen {
namespace {

using ir::Op;

// One 16-bit element of array {1}. Without 16-bit storage, another thread may be writing the rest of its
// word.
constexpr const char* kStoreDirectly = R"({0} H{1} {{ uint16_t h{1}[]; }};
void store{1}(int at, uint bits) {{ h{1}[at] = uint16_t(bits); }}
)";
constexpr const char* kStoreIntoWord = R"(void store{1}(int at, uint bits) {{
  atomicAnd(a{1}[at >> 1], 0xffff0000u >> (at & 1) * 16);
  atomicOr(a{1}[at >> 1], bits << (at & 1) * 16);
}}
)";

class Glsl final : public Dialect {
 public:
  Text type(ValueType type) const override {
    const DType element = type.element;
    if (type.lanes > 1) {
      return fmt::format("{}vec{}",
                         element == DType::Bool ? "b"
                         : is_float(element)    ? ""
                         : is_signed(element)   ? "i"
                                                : "u",
                         type.lanes);
    }
    switch (element) {
      case DType::Bool: return "bool";
      case DType::Float32: return "float";
      case DType::Float64: return "double";
      case DType::Int64: return "int64_t";
      case DType::UInt64: return "uint64_t";
      case DType::Int32:
      case DType::Index: return "int";
      // Narrow elements are unpacked from words, since 8- and 16-bit storage is optional.
      default: return "uint";
    }
  }

  std::string_view suffix(DType type) const override {
    return type == DType::Float64 ? "lf" : opencl_dialect(false).suffix(type);
  }

  Text vector(ValueType type, const std::vector<Text>& lanes) const override {
    return fmt::format("{}({})", this->type(type), fmt::join(lanes, ", "));
  }

  Text swizzle(const Text& vector, const std::vector<int64_t>& lanes) const override {
    Text text = vector + ".";
    for (const int64_t lane : lanes) text += "xyzw"[lane];
    return text;
  }

  Text convert(ValueType to, const Text& value) const override { return vector(to, {value}); }

  Text reinterpret(ValueType to, DType from, const Text& value) const override {
    const char* name = from == DType::Int32         ? "intBitsToFloat"
                       : from == DType::UInt32      ? "uintBitsToFloat"
                       : to.element == DType::Int32 ? "floatBitsToInt"
                                                    : "floatBitsToUint";
    return fmt::format("{}({})", name, value);
  }

  std::string_view spelling(Op op, ValueType operand, bool vector_condition) const override {
    const bool truth = operand.element == DType::Bool, vector = operand.lanes > 1;
    if (op == Op::Select && vector_condition) return "mix({2}, {1}, {0})";
    if (op == Op::Less && vector) return "lessThan({0}, {1})";
    if (op == Op::LessEqual && vector) return "lessThanEqual({0}, {1})";
    if (op == Op::Equal && vector) return "equal({0}, {1})";
    if (op == Op::And && truth) return vector ? "mix({0}, {1}, {0})" : "{0} && {1}";
    if (op == Op::Or && truth) return vector ? "mix({1}, {0}, {0})" : "{0} || {1}";
    if (op == Op::Xor && truth) return vector ? "notEqual({0}, {1})" : "{0} != {1}";
    if (op == Op::Not && truth) return vector ? "not({0})" : "!{0}";
    return ir::info(op).glsl;
  }

  Text load(int id, const Array& array, const Text& offset, int64_t lanes, bool aligned) const override {
    if (has_vector_view(array, lanes, aligned)) return fmt::format("v{}[({}) >> 2]", id, offset);
    if (has_pair_view(array, lanes, aligned)) {
      const Text words = fmt::format("v{}[({}) >> 2]", id, offset);
      return fmt::format(
          fmt::runtime(array.stored == DType::Float16 ? "vec4(unpackHalf2x16({0}.x), unpackHalf2x16({0}.y))"
                                                      : "ivec4({0}.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu)"),
          words);
    }
    if (lanes > 1) {
      std::vector<Text> elements;
      for (int64_t lane = 0; lane < lanes; ++lane)
        elements.push_back(load(id, array, fmt::format("{} + {}", offset, lane), 1, false));
      return vector({bits(array.stored) == 32 ? array.stored
                     : is_float(array.stored) ? DType::Float32
                                              : DType::Int32,
                     lanes},
                    elements);
    }
    const int size = bits(array.stored), per_word = 32 / std::min(size, 32);
    if (per_word == 1) return fmt::format("a{}[{}]", id, offset);
    const Text word = fmt::format("a{}[({}) >> {}]", id, offset, per_word / 2),
               place = fmt::format("(({}) & {})", offset, per_word - 1);
    if (array.stored == DType::Float16) return fmt::format("unpackHalf2x16({})[{}]", word, place);
    return fmt::format("int(bitfieldExtract({}({}), {} * {}, {}))", is_signed(array.stored) ? "int" : "uint",
                       word, place, size, size);
  }

  Text store(int id, const Array& array, const Text& offset, const Text& value, int64_t lanes,
             bool aligned) const override {
    if (bits(array.stored) == 16) return store_16_bits(id, array, offset, value, lanes, aligned);
    if (lanes == 1 || has_vector_view(array, lanes, aligned))
      return fmt::format("{} = {}", load(id, array, offset, lanes, aligned), value);
    std::vector<Text> parts;
    for (int64_t lane = 0; lane < lanes; ++lane)
      parts.push_back(fmt::format("a{}[{} + {}] = {}", id, offset, lane, swizzle(value, {lane})));
    return fmt::to_string(fmt::join(parts, ", "));
  }

  Text prefetch(int /*id*/, const Text& /*offset*/) const override { return ""; }
  std::string_view barrier() const override { return "memoryBarrierShared(); barrier()"; }
  std::string_view exact() const override { return "precise "; }

  Text file(const Kernel& kernel, const std::vector<Text>& scalars, const Text& body,
            const ir::Target& target) const override {
    Text text = "#version 450\n";
    if (target.features.int64) text += "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : enable\n";
    if (target.features.fp16) text += "#extension GL_EXT_shader_16bit_storage : enable\n";
    text += fmt::format("layout(local_size_x = {}) in;\n", ir::typical(kernel.thread.extent()));
    int binding = 0;
    for (size_t id = 0; id < kernel.arrays.size(); ++id) {
      const Array& array = kernel.arrays[id];
      if (array.space == Array::Space::Local)
        text += fmt::format("shared {} a{}[{}];\n", type({array.stored}), id, array.size);
      if (array.space != Array::Space::Global) continue;
      const Text start =
          fmt::format("layout(binding = {}, std430) {}buffer", binding++, array.written ? "" : "readonly ");
      text += fmt::format("{} A{} {{ {} a{}[]; }};\n", start, id, type({array.stored}), id);
      if (has_vector_view(array, 4, true))
        text += fmt::format("{} V{} {{ {} v{}[]; }};\n", start, id, type({array.stored, 4}), id);
      if (has_pair_view(array, 4, true)) text += fmt::format("{0} V{1} {{ uvec2 v{1}[]; }};\n", start, id);
      if (array.written && bits(array.stored) == 16)
        text += fmt::format(fmt::runtime(target.features.fp16 ? kStoreDirectly : kStoreIntoWord), start, id);
    }
    if (!scalars.empty())
      text +=
          fmt::format("layout(push_constant) uniform Scalars {{ int {}; }};\n", fmt::join(scalars, "; int "));
    return text +
           "void main() {\n  int group = int(gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x);\n"
           "  int thread = int(gl_LocalInvocationID.x);\n" +
           body + "}\n";
  }

 private:
  Text store_16_bits(int id, const Array& array, const Text& offset, const Text& value, int64_t lanes,
                     bool aligned) const {
    const auto lane = [&](int64_t number) { return lanes == 1 ? value : swizzle(value, {number}); };
    const auto word = [&](const Text& low, const Text& high) {
      return fmt::format(
          fmt::runtime(array.stored == DType::Float16 ? "packHalf2x16(vec2({}, {}))"
                                                      : "(uint({}) & 0xffffu | uint({}) << 16)"),
          low, high);
    };
    if (has_pair_view(array, lanes, aligned))
      return fmt::format("v{}[({}) >> 2] = uvec2({}, {})", id, offset, word(lane(0), lane(1)),
                         word(lane(2), lane(3)));
    std::vector<Text> parts;
    for (int64_t i = 0; i < lanes; ++i)
      parts.push_back(fmt::format("store{}({} + {}, {})", id, offset, i, word(lane(i), "0")));
    return fmt::to_string(fmt::join(parts, ", "));
  }

  /// Four 16-bit elements are read and written as two words.
  static bool has_pair_view(const Array& array, int64_t lanes, bool aligned) {
    return lanes == 4 && aligned && array.space == Array::Space::Global &&
           (array.stored == DType::Float16 || array.stored == DType::UInt16);
  }

  /// A second block on the same binding gives 128-bit access.
  static bool has_vector_view(const Array& array, int64_t lanes, bool aligned) {
    return lanes == 4 && aligned && array.space == Array::Space::Global && bits(array.stored) == 32;
  }
};

}  // namespace

const Dialect& glsl_dialect() {
  static const Glsl dialect;
  return dialect;
}

}  // namespace gingham::codegen
