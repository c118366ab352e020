#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "codegen/gpu/ptx.h"
#include "codegen/source/dialect.h"
#include "ir/index/algebra.h"
#include "ir/index/symbols.h"
#include "support/containers.h"

namespace gingham::codegen {
namespace {

using ir::Op;

// OpenCL's own prefetch does nothing on CPUs, and without a minimum width clang splits 512-bit vectors.
constexpr const char* kCpuMacros =
    R"(#if defined(__clang__) && __clang_major__ >= 11 && (defined(__x86_64__) || defined(__aarch64__))
#define gingham_wide __attribute__((noinline, min_vector_width(512)))
#define gingham_prefetch(p) __builtin_prefetch(p, 0, 2)
#define gingham_repeat(condition, trips) __builtin_expect_with_probability(condition, 1, 1 - 1.f / trips)
#define gingham_rolled _Pragma("nounroll")
#else
#define gingham_wide
#define gingham_rolled
#define gingham_prefetch(p)
#define gingham_repeat(condition, trips) condition
#endif
#define gingham_loose(space, type, p) ((space struct { type all; } __attribute__((packed, may_alias))*)(p))->all
)";

// PoCL's vload_halfN converts at most eight elements at a time, and faults unless they are aligned as a
// vector.
constexpr const char* kCpuHalves = R"(#if defined(__F16C__) && __clang_major__ >= 15
#define gingham_halves(n) typedef _Float16 gingham_half##n __attribute__((ext_vector_type(n), aligned(2)));
gingham_halves(2) gingham_halves(4) gingham_halves(8) gingham_halves(16)
#define gingham_load_half(p) ((float)*(global const _Float16*)(p))
#define gingham_store_half(p, x) *(global _Float16*)(p) = (_Float16)(x)
#define gingham_load_halves(n, p) __builtin_convertvector(*(global const gingham_half##n*)(p), float##n)
#define gingham_store_halves(n, p, x) *(global gingham_half##n*)(p) = __builtin_convertvector(x, gingham_half##n)
#else
#define gingham_load_half(p) vload_half(0, p)
#define gingham_store_half(p, x) vstore_half(x, 0, p)
#define gingham_load_halves(n, p) ({ ushort##n h = vload##n(0, (global const ushort*)(p)); vload_half##n(0, (half*)&h); })
#define gingham_store_halves(n, p, x) ({ ushort##n h; vstore_half##n(x, 0, (half*)&h); vstore##n(h, 0, (global ushort*)(p)); })
#endif
)";

// NVIDIA's vloada_half4 and vstorea_half4 go to memory once for each element.
constexpr const char* kGpuHalves =
    R"(float4 gingham_widen4(uint2 words) { return vloada_half4(0, (half*)&words); }
float8 gingham_widen8(uint4 words) { return (float8)(gingham_widen4(words.lo), gingham_widen4(words.hi)); }
uint2 gingham_narrow4(float4 x) { uint2 words; vstorea_half4(x, 0, (half*)&words); return words; }
uint4 gingham_narrow8(float8 x) { return (uint4)(gingham_narrow4(x.lo), gingham_narrow4(x.hi)); }
)";

constexpr const char* kIntelShuffle = "#define gingham_shuffle intel_sub_group_shuffle_xor\n";

class OpenCL final : public Dialect {
 public:
  explicit OpenCL(bool cpu) : cpu_(cpu) {}
  Text type(ValueType type) const override {
    if (type.element == DType::Bool) return type.lanes == 1 ? "bool" : this->type({DType::Int32, type.lanes});
    // On a CPU, clang turns offsets into stepping addresses reliably only if they are as wide as addresses.
    const int size = type.element == DType::Index ? (type.lanes == 1 && cpu_ ? 64 : 32) : bits(type.element);
    const char* name = size == 8 ? "char" : size == 16 ? "short" : size == 32 ? "int" : "long";
    if (is_float(type.element)) name = size == 16 ? "half" : size == 32 ? "float" : "double";
    return fmt::format("{}{}{}", is_signed(type.element) ? "" : "u", name,
                       type.lanes == 1 ? "" : std::to_string(type.lanes));
  }

  std::string_view suffix(DType type) const override {
    switch (type) {
      case DType::Float32: return "f";
      case DType::UInt32: return "u";
      case DType::Int64: return "l";
      case DType::UInt64: return "ul";
      default: return "";
    }
  }

  Text vector(ValueType type, const std::vector<Text>& lanes) const override {
    // In a vector, true is -1.
    const char* format = type.element == DType::Bool ? "(-({})((int){}))" : "(({})({}))";
    return fmt::format(fmt::runtime(format), this->type(type),
                       fmt::join(lanes, type.element == DType::Bool ? ", (int)" : ", "));
  }

  Text swizzle(const Text& vector, const std::vector<int64_t>& lanes) const override {
    return fmt::format("{}.s{:x}", vector, fmt::join(lanes, ""));
  }

  Text convert(ValueType to, const Text& value) const override {
    return to.lanes == 1 ? fmt::format("(({}){})", type(to), value)
                         : fmt::format("convert_{}({})", type(to), value);
  }

  Text reinterpret(ValueType to, DType /*from*/, const Text& value) const override {
    return fmt::format("as_{}({})", type(to), value);
  }

  std::string_view spelling(Op op, ValueType operand, bool /*vector_condition*/) const override {
    if (op == Op::Not && operand.element == DType::Bool && operand.lanes == 1) return "!{0}";
    if (op == Op::Mod && is_float(operand.element)) return "fmod({0}, {1})";
    if (op == Op::Fma && !cpu_) return "mad({0}, {1}, {2})";
    return ir::info(op).opencl;
  }

  /// Signed overflow is undefined in OpenCL C, and compilers act on that.
  Text wrapping(Op op, ValueType type, const Text& a, const Text& b) const override {
    const ValueType bare{bits(type.element) == 64 ? DType::UInt64 : DType::UInt32, type.lanes};
    const auto as = [&](ValueType to, const Text& x) {
      return to.lanes == 1 ? convert(to, x) : reinterpret(to, {}, x);
    };
    return as(type, fmt::format("({} {} {})", as(bare, a), ir::info(op).name, as(bare, b)));
  }

  Text load(const Access& access) const override {
    const auto& [id, array, index, lanes, aligned, text] = access;
    const Text offset = text(index);
    if (is_words(access)) return widen(load_words(access), lanes);
    if (array.stored == DType::Float16) return load_halves(fmt::format("a{} + ({})", id, offset), lanes);
    // A global array that is only read may be the caller's own memory.
    const bool lent = array.space == Array::Space::Global && !array.written;
    if (is_loose(array, lanes, aligned && !lent)) return loose_place(id, array, offset, lanes);
    const Text value = is_direct(array, lanes, aligned)
                           ? place(id, array, offset, lanes)
                           : fmt::format("vload{}(0, a{} + ({}))", lanes, id, offset);
    return bits(array.stored) < 32 ? convert({DType::Int32, lanes}, value) : value;
  }

  Text store(const Access& access, const Text& value) const override {
    const auto& [id, array, index, lanes, aligned, text] = access;
    const Text offset = text(index);
    if (is_words(access)) return store_words(access, fmt::format("gingham_narrow{}({})", lanes, value));
    if (array.stored == DType::Float16)
      return store_halves(fmt::format("a{} + ({})", id, offset), value, lanes);
    if (is_loose(array, lanes, aligned))
      return fmt::format("{} = {}", loose_place(id, array, offset, lanes), value);
    const Text stored = bits(array.stored) < 32 ? convert({array.stored, lanes}, value) : value;
    if (is_direct(array, lanes, aligned))
      return fmt::format("{} = {}", place(id, array, offset, lanes), stored);
    return fmt::format("vstore{}({}, 0, a{} + ({}))", lanes, stored, id, offset);
  }

  Text load_words(const Access& access) const override {
    return fmt::format("(*({} const uint{}*)({}))", space(access.array), access.lanes / 2,
                       stepped_address(access));
  }
  Text widen(const Text& words, int64_t lanes) const override {
    return fmt::format("gingham_widen{}({})", lanes, words);
  }
  Text store_words(const Access& access, const Text& words) const override {
    return fmt::format("*({} uint{}*)(a{} + ({})) = {}", space(access.array), access.lanes / 2, access.id,
                       access.text(access.offset), words);
  }

  std::string_view atomic(Op op) const override {
    return op == Op::Add ? "atomic_add(&{}, {})" : "atomic_max(&{}, {})";
  }
  Text prefetch(int id, const Text& offset) const override {
    return fmt::format("gingham_prefetch(a{} + ({}))", id, offset);
  }
  std::string_view barrier(bool subgroup) const override {
    return subgroup ? "gingham_subgroup_barrier()" : "barrier(CLK_LOCAL_MEM_FENCE)";
  }
  Text shuffle(DType element, const Text& value, int64_t distance) const override {
    return fmt::format("as_{}(gingham_shuffle(as_int({}), {}))", type({element}), value, distance);
  }
  Text matrix_move(const MatrixMove& move, Matrix use, const Access& place) const override {
    const char* name = use == Matrix::Sum ? "sum" : use == Matrix::Left ? "left" : "right";
    return fmt::format("gingham_{}(m{}, {}, a{} + ({}), {})", name, move.matrix, order(move), move.array,
                       place.text(place.offset), move.stride);
  }
  Text matrix_product(int sum, const MatrixMove& left, const MatrixMove& right) const override {
    return fmt::format("gingham_multiply(m{}, m{}, {}, m{}, {})", sum, left.matrix, order(left), right.matrix,
                       order(right));
  }
  std::string_view unroll() const override { return "#pragma unroll"; }
  std::string_view exact() const override { return ""; }

  Text loop(const Text& counter, const Text& begin, const Text& end, int64_t trips) const override {
    if (!cpu_) return Dialect::loop(counter, begin, end, trips);
    // Clang takes all loops to run equally often, and would spill a long loop's sums to suit a short one. The
    // schedule has unrolled what gains from it, and more only slows compilation.
    return fmt::format("gingham_rolled for (long {0} = {1}; gingham_repeat({0} < {2}, {3}); ++{0})", counter,
                       begin, end, std::max<int64_t>(trips, 2));
  }

  Text file(const Kernel& kernel, const std::vector<Text>& scalars, const Text& body,
            const ir::Target& target) const override {
    const bool called = scratch_bytes(kernel, target).has_value();
    std::vector<Text> parameters, inner_parameters, arguments;
    Text locals, moves;
    int64_t scratch = 0;
    for (size_t id = 0; id < kernel.arrays.size(); ++id) {
      const Array& array = kernel.arrays[id];
      const Text element = type({array.stored});
      if (array.space == Array::Space::Global) {
        inner_parameters.push_back(
            fmt::format("global {}{}* restrict a{}", array.written ? "" : "const ", element, id));
        parameters.push_back(fmt::format("{}, ulong o{}", inner_parameters.back(), id));
        arguments.push_back(fmt::format("a{}", id));
        moves += fmt::format("  a{} += o{} / {};\n", id, id, bits(array.stored) / 8);
      } else if (array.space == Array::Space::Local) {
        if (called) {
          locals += fmt::format("  local {0}* a{1} = (local {0}*)(scratch + {2});\n", element, id, scratch);
        } else if (array.stored == DType::Float16) {
          // Without cl_khr_fp16 there are pointers to half, but no arrays of it.
          locals += fmt::format(
              "  local ushort h{0}[{1}] __attribute__((aligned(64)));\n  local half* a{0} = (local "
              "half*)h{0};\n",
              id, array.size);
        } else {
          locals +=
              fmt::format("  local {} a{}[{}] __attribute__((aligned(64)));\n", element, id, array.size);
        }
        scratch += local_bytes(array);
      }
    }
    for (size_t id = 0; id < kernel.matrices.size(); ++id)
      locals += fmt::format("  {}8 m{} = 0;\n", kernel.matrices[id] == Matrix::Sum ? "float" : "uint", id);
    for (const Text& scalar : scalars) {
      parameters.push_back(inner_parameters.emplace_back("int " + scalar));
      arguments.push_back(scalar);
    }
    const bool intel_subgroups = kernel.subgroups && !target.features.ptx;
    const auto calls = [&](const char* name) { return contains(body, name); };
    Text preamble = target.features.fp64 ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "";
    // NVIDIA's compiler would fuse products into sums across statements too.
    preamble += cpu_ ? kCpuMacros : "#pragma OPENCL FP_CONTRACT OFF\n";
    if (cpu_ && contains(kernel.arrays, DType::Float16, &Array::stored)) preamble += kCpuHalves;
    if (calls("gingham_widen") || calls("gingham_narrow")) preamble += kGpuHalves;
    if (kernel.subgroups) preamble += intel_subgroups ? kIntelShuffle : ptx_shuffle();
    if (!kernel.matrices.empty()) preamble += ptx_matrices();
    const int subgroup = target.limits.subgroup_size;
    const Text entry = fmt::format(
        "{0}__attribute__((reqd_work_group_size({1}, 1, 1)))\nkernel void gingham_kernel(\n    {2}) {{\n{3}"
        "  const int group = get_group_id(0) + get_global_offset(0) / {1}{5};\n"
        "  const int thread = {4};\n",
        intel_subgroups ? fmt::format("__attribute__((intel_reqd_sub_group_size({})))\n", subgroup) : "",
        ir::size_hint(kernel.thread.extent()), fmt::join(parameters, ",\n    "), moves,
        intel_subgroups ? fmt::format("get_sub_group_id() * {} + get_sub_group_local_id()", subgroup)
                        : "get_local_id(0)",
        grid_of(kernel.group.extent(), target.limits)[1].is(1) ? ""
                                                               : " + get_global_id(1) * get_num_groups(0)");
    if (!called) return preamble + entry + locals + body + "}\n";
    // The function is not static: clang would then fold the kernel's local array into it, which crashes
    // PoCL 3.1.
    return fmt::format(
        "{}gingham_wide void gingham_group(\n    {},\n    local char* restrict scratch, int group) "
        "{{\n{}{}}}\n"
        "#ifndef GINGHAM_CALLED\n{}  local char scratch[{}] __attribute__((aligned(64)));\n  "
        "gingham_group({}, scratch, group);\n}}\n#endif\n",
        preamble, fmt::join(inner_parameters, ",\n    "), locals, body, entry, std::max<int64_t>(scratch, 1),
        fmt::join(arguments, ", "));
  }

 private:
  static const char* space(const Array& array) {
    return array.space == Array::Space::Local ? "local" : "global";
  }
  /// An address whose innermost variable is added last, and to the pointer. Between two chunks of a product
  /// on matrix units, the few more instructions of a whole offset cost a tenth of the time.
  static Text stepped_address(const Access& access) {
    const ir::Linear offset(access.offset);
    ir::Linear outer, inner;
    for (const auto& [atom, coefficient] : offset.terms)
      (atom->variables >= std::bit_floor(access.offset->variables) ? inner : outer).add(atom, coefficient);
    Text text = fmt::format("a{}", access.id);
    for (const ir::Expr& part : {outer.expr(), inner.expr()})
      text += fmt::format(" + {}{}", part->range.low >= 0 ? "(uint)" : "", access.text(part));
    return text + " + " + access.text(offset.constant);
  }
  bool is_words(const Access& access) const {
    return !cpu_ && access.array.stored == DType::Float16 && access.lanes >= 4 && access.aligned;
  }
  static const char* order(const MatrixMove& move) { return move.column_major ? R"("col")" : R"("row")"; }

  Text load_halves(const Text& address, int64_t lanes) const {
    if (lanes == 1)
      return fmt::format(fmt::runtime(cpu_ ? "gingham_load_half({})" : "vload_half(0, {})"), address);
    if (cpu_) return fmt::format("gingham_load_halves({}, {})", lanes, address);
    std::vector<Text> elements;
    for (int64_t lane = 0; lane < lanes; ++lane)
      elements.push_back(fmt::format("vload_half({}, {})", lane, address));
    return vector({DType::Float32, lanes}, elements);
  }

  Text store_halves(const Text& address, const Text& value, int64_t lanes) const {
    if (lanes == 1)
      return fmt::format(fmt::runtime(cpu_ ? "gingham_store_half({0}, {1})" : "vstore_half({1}, 0, {0})"),
                         address, value);
    if (cpu_) return fmt::format("gingham_store_halves({}, {}, {})", lanes, address, value);
    std::vector<Text> parts;
    for (int64_t lane = 0; lane < lanes; ++lane)
      parts.push_back(fmt::format("vstore_half({}, {}, {})", swizzle(value, {lane}), lane, address));
    return fmt::to_string(fmt::join(parts, ", "));
  }

  static bool is_direct(const Array& array, int64_t lanes, bool aligned) {
    return lanes == 1 || (aligned && bits(array.stored) == 32);
  }

  /// PoCL's vloadN and vstoreN move 16 bytes at a time.
  bool is_loose(const Array& array, int64_t lanes, bool aligned) const {
    return cpu_ && lanes > 1 && !aligned && bits(array.stored) == 32;
  }

  Text loose_place(int id, const Array& array, const Text& offset, int64_t lanes) const {
    return fmt::format("gingham_loose({} {}, {}, a{} + ({}))", space(array), array.written ? "" : "const",
                       type({array.stored, lanes}), id, offset);
  }

  Text place(int id, const Array& array, const Text& offset, int64_t lanes) const {
    if (lanes == 1) return fmt::format("a{}[{}]", id, offset);
    return fmt::format("(*({} {}{}*)(a{} + ({})))", space(array), array.written ? "" : "const ",
                       type({array.stored, lanes}), id, offset);
  }

  bool cpu_;
};

}  // namespace

std::string opencl_rounded_to_half(const std::string& value, int64_t lanes) {
  return fmt::format("gingham_widen{0}(gingham_narrow{0}((float{0})({1}))){2}", std::max<int64_t>(lanes, 4),
                     value, lanes == 1 ? ".x" : "");
}

const Dialect& opencl_dialect(bool cpu) {
  static const OpenCL for_cpu(true), for_gpu(false);
  return cpu ? for_cpu : for_gpu;
}

}  // namespace gingham::codegen
