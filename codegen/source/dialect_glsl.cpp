#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/source/dialect.h"
#include "ir/index/symbols.h"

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

// SignedZeroInfNanPreserve, for 32 bits. Without it, NVIDIA's compiler turns `x < 0 ? 0 : x` into a maximum
// that drops a NaN.
constexpr const char* kKeepNaN =
    "spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = [4466], 4461, 32);\n";

// Mesa's packHalf2x16 rounds toward zero on AMD's cards, which would shrink each layer's results. So it gets
// numbers that are rounded already.
constexpr const char* kHalves =
    R"(vec4 halves(uvec2 x) { return vec4(unpackHalf2x16(x.x), unpackHalf2x16(x.y)); }
uint rounded(vec2 x) {
  uvec2 bits = floatBitsToUint(x), nearest = (bits + 0xfffu + (bits >> 13 & 1u)) & ~0x1fffu;
  return packHalf2x16(mix(uintBitsToFloat(nearest), x, greaterThan(bits << 1, uvec2(0xff000000u))));
}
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

  Text wrapping(Op op, ValueType /*type*/, const Text& a, const Text& b) const override {
    return fmt::format("({} {} {})", a, ir::info(op).name, b);
  }

  Text load(const Access& access) const override {
    const auto& [id, array, offset, lanes, aligned, text] = access;
    if (is_whole(access))
      return fmt::format(
          fmt::runtime(array.stored == DType::Float16  ? "halves({})"
                       : array.stored == DType::UInt16 ? "ivec4({}.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu)"
                                                       : "{}"),
          place(access));
    if (lanes > 1) {
      std::vector<Text> elements;
      for (int64_t lane = 0; lane < lanes; ++lane) elements.push_back(load(in_lane(access, lane)));
      return vector({bits(array.stored) == 32 ? array.stored
                     : is_float(array.stored) ? DType::Float32
                                              : DType::Int32,
                     lanes},
                    elements);
    }
    const int size = bits(array.stored), per_word = 32 / std::min(size, 32);
    if (per_word == 1) return place(access);
    const Text word = fmt::format("a{}[{}]", id, text(offset / per_word)), part = text(offset % per_word);
    if (array.stored == DType::Float16) return fmt::format("unpackHalf2x16({})[{}]", word, part);
    return fmt::format("int(bitfieldExtract({}({}), {} * {}, {}))", is_signed(array.stored) ? "int" : "uint",
                       word, part, size, size);
  }

  Text store(const Access& access, const Text& value) const override {
    const bool narrow = bits(access.array.stored) == 16;
    if (access.lanes == 1 || is_whole(access))
      return narrow ? store_16_bits(access, value) : fmt::format("{} = {}", place(access), value);
    std::vector<Text> parts;
    for (int64_t lane = 0; lane < access.lanes; ++lane)
      parts.push_back(store(in_lane(access, lane), swizzle(value, {lane})));
    return fmt::to_string(fmt::join(parts, ", "));
  }

  Text load_words(const Access& access) const override { return place(access); }
  Text widen(const Text& words, int64_t /*lanes*/) const override { return fmt::format("halves({})", words); }
  Text store_words(const Access& access, const Text& words) const override {
    return fmt::format("{0} = f16vec4(unpackFloat2x16({1}.x), unpackFloat2x16({1}.y))", place(access), words);
  }

  std::string_view atomic(Op op) const override {
    return op == Op::Add ? "atomicAdd({}, {})" : "atomicMax({}, {})";
  }
  Text prefetch(int /*id*/, const Text& /*offset*/) const override { return ""; }
  std::string_view barrier(bool subgroup) const override {
    // barrier() orders shared memory by itself.
    return subgroup ? "subgroupMemoryBarrierShared(); subgroupBarrier()" : "barrier()";
  }
  Text shuffle(DType /*type*/, const Text& value, int64_t distance) const override {
    return fmt::format("subgroupShuffleXor({}, {}u)", value, distance);
  }
  Text matrix_move(const MatrixMove& move, Matrix use, const Access& place) const override {
    return fmt::format("coopMat{}(m{}, v{}, {}, {}, gl_CooperativeMatrixLayout{}Major)",
                       use == Matrix::Sum ? "Store" : "Load", move.matrix, move.array,
                       place.text(place.offset / 4), move.stride / 4, move.column_major ? "Column" : "Row");
  }
  Text matrix_product(int sum, const MatrixMove& left, const MatrixMove& right) const override {
    return fmt::format("m{0} = coopMatMulAdd(m{1}, m{2}, m{0})", sum, left.matrix, right.matrix);
  }
  std::string_view unroll() const override { return "[[unroll]]"; }
  std::string_view exact() const override { return "precise "; }

  Text file(const Kernel& kernel, const std::vector<Text>& scalars, const Text& body,
            const ir::Target& target) const override {
    Text text = "#version 450\n";
    for (const auto& [extension, wanted] :
         {std::pair{"EXT_control_flow_attributes", true},
          {"EXT_shader_explicit_arithmetic_types_int64", target.features.int64},
          {"EXT_shader_16bit_storage", target.features.fp16},
          {"EXT_spirv_intrinsics", target.features.float_controls},
          {"KHR_shader_subgroup_shuffle", kernel.subgroups},
          {"EXT_shader_explicit_arithmetic_types_float16", !kernel.matrices.empty()},
          {"KHR_memory_scope_semantics", !kernel.matrices.empty()},
          {"KHR_cooperative_matrix", !kernel.matrices.empty()}}) {
      if (wanted) text += fmt::format("#extension GL_{} : require\n", extension);
    }
    if (target.features.float_controls) text += kKeepNaN;
    text += fmt::format("layout(local_size_x = {}) in;\n", ir::size_hint(kernel.thread.extent()));
    text += arrays(kernel, target);
    if (!scalars.empty())
      text +=
          fmt::format("layout(push_constant) uniform Scalars {{ int {}; }};\n", fmt::join(scalars, "; int "));
    // Vulkan does not say which invocations form a subgroup, so threads are numbered by their subgroups.
    const Text thread = kernel.subgroups ? fmt::format("gl_SubgroupID * {} + gl_SubgroupInvocationID",
                                                       target.limits.subgroup_size)
                                         : "gl_LocalInvocationID.x";
    return text +
           "void main() {\n  int group = int(gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x);\n" +
           fmt::format("  int thread = int({});\n", thread) + matrices(kernel, target) + body + "}\n";
  }

 private:
  Text store_16_bits(const Access& access, const Text& value) const {
    if (access.array.space == Array::Space::Local)
      return fmt::format("{} = {}({})", place(access), access.lanes == 1 ? "float16_t" : "f16vec4", value);
    const auto word = [&](const Text& low, const Text& high) {
      return fmt::format(
          fmt::runtime(access.array.stored == DType::Float16 ? "rounded(vec2({}, {}))"
                                                             : "(uint({}) & 0xffffu | uint({}) << 16)"),
          low, high);
    };
    if (access.lanes == 1)
      return fmt::format("store{}({}, {})", access.id, access.text(access.offset), word(value, "0"));
    return fmt::format("{} = uvec2({}, {})", place(access), word(value + ".x", value + ".y"),
                       word(value + ".z", value + ".w"));
  }

  Text arrays(const Kernel& kernel, const ir::Target& target) const {
    Text text;
    int binding = 0;
    bool halves = false;
    for (size_t id = 0; id < kernel.arrays.size(); ++id) {
      const Array& array = kernel.arrays[id];
      const bool half = array.stored == DType::Float16;
      if (array.space == Array::Space::Local) {
        text += array.vectors
                    ? fmt::format("shared {} v{}[{}];\n", half ? "f16vec4" : type({array.stored, 4}), id,
                                  (array.size + 3) / 4)
                    : fmt::format("shared {} a{}[{}];\n", type({array.stored}), id, array.size);
      }
      if (array.space != Array::Space::Global) continue;
      const Text start = fmt::format("layout(binding = {}, std430) {}buffer", binding++,
                                     array.written ? "" : "restrict readonly ");
      text += fmt::format("{} A{} {{ {} a{}[]; }};\n", start, id, type({array.stored}), id);
      if (has_vector_view(array))
        text += fmt::format("{} V{} {{ {} v{}[]; }};\n", start, id,
                            bits(array.stored) == 16 ? "uvec2" : type({array.stored, 4}), id);
      if (array.written && bits(array.stored) == 16)
        text += fmt::format(fmt::runtime(target.features.fp16 ? kStoreDirectly : kStoreIntoWord), start, id);
      halves |= half;
    }
    if (halves) text += kHalves;
    return text;
  }

  static Text matrices(const Kernel& kernel, const ir::Target& target) {
    const auto [m, n, k] = target.features.matrix_shape;
    Text text;
    for (size_t id = 0; id < kernel.matrices.size(); ++id) {
      const Matrix use = kernel.matrices[id];
      const bool sum = use == Matrix::Sum, left = use == Matrix::Left;
      const Text type = fmt::format("coopmat<{}, gl_ScopeSubgroup, {}, {}, gl_MatrixUse{}>",
                                    sum ? "float" : "float16_t", sum || left ? m : k, left ? k : n,
                                    sum    ? "Accumulator"
                                    : left ? "A"
                                           : "B");
      text += fmt::format("  {} m{}{};\n", type, id, sum ? fmt::format(" = {}(0.0)", type) : "");
    }
    return text;
  }

  /// A second block on the same binding reaches four elements at once. Shared memory has one view only.
  static bool has_vector_view(const Array& array) {
    if (array.space == Array::Space::Local) return array.vectors;
    return bits(array.stored) == 32 || array.stored == DType::Float16 || array.stored == DType::UInt16;
  }

  static bool is_whole(const Access& access) {
    return access.lanes == 4 && access.aligned && has_vector_view(access.array);
  }

  static Access in_lane(const Access& access, int64_t lane) {
    return {access.id, access.array, access.offset + lane, 1, false, access.text};
  }

  static Text place(const Access& access) {
    const auto& [id, array, offset, lanes, aligned, text] = access;
    if (lanes == 1 && !array.vectors) return fmt::format("a{}[{}]", id, text(offset));
    const Text vector = fmt::format("v{}[{}]", id, text(offset / 4));
    return lanes == 1 ? fmt::format("{}[{}]", vector, text(offset % 4)) : vector;
  }
};

}  // namespace

const Dialect& glsl_dialect() {
  static const Glsl dialect;
  return dialect;
}

}  // namespace gingham::codegen
