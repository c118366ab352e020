#include <fmt/format.h>

#include "codegen/dialect.h"
#include "ir/symbols.h"

namespace gingham::codegen {
namespace {

using ir::Op;

class OpenCL final : public Dialect {
 public:
  Text type(ValueType type) const override {
    if (type.element == DType::Bool) return type.lanes == 1 ? "bool" : this->type({DType::Int32, type.lanes});
    const int size = type.element == DType::Index ? 32 : bits(type.element);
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
    return ir::info(op).opencl;
  }

  Text load(int id, const Array& array, const Text& offset, int64_t lanes, bool aligned) const override {
    const Text count = lanes == 1 ? "" : std::to_string(lanes);
    if (array.stored == DType::Float16) return fmt::format("vload_half{}(0, a{} + ({}))", count, id, offset);
    const Text value = is_direct(array, lanes, aligned)
                           ? place(id, array, offset, lanes)
                           : fmt::format("vload{}(0, a{} + ({}))", lanes, id, offset);
    return bits(array.stored) < 32 ? convert({DType::Int32, lanes}, value) : value;
  }

  Text store(int id, const Array& array, const Text& offset, const Text& value, int64_t lanes,
             bool aligned) const override {
    if (is_direct(array, lanes, aligned))
      return fmt::format("{} = {}", place(id, array, offset, lanes), value);
    return fmt::format("vstore{}({}, 0, a{} + ({}))", lanes, value, id, offset);
  }

  Text prefetch(int id, const Text& offset) const override {
    return fmt::format("gingham_prefetch(a{} + ({}))", id, offset);
  }
  std::string_view barrier() const override { return "barrier(CLK_LOCAL_MEM_FENCE)"; }
  std::string_view exact() const override { return ""; }

  Text header(const Kernel& kernel, const std::vector<Text>& scalars,
              const ir::Target& target) const override {
    Text text = target.features.fp64 ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" : "";
    if (target.family.cpu) {
      // OpenCL's own prefetch does nothing on CPUs, and without the attribute clang splits 512-bit vectors.
      text +=
          "#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))\n"
          "#define gingham_prefetch(p) __builtin_prefetch(p, 0, 2)\n"
          "__attribute__((min_vector_width(512)))\n"
          "#else\n#define gingham_prefetch(p)\n#endif\n";
    }
    std::vector<Text> parameters;
    Text body;
    for (size_t id = 0; id < kernel.arrays.size(); ++id) {
      const Array& array = kernel.arrays[id];
      const Text element = type({array.stored});
      if (array.space == Array::Space::Global) {
        parameters.push_back(fmt::format("global {}{}* restrict a{}, ulong o{}",
                                         array.written ? "" : "const ", element, id, id));
        body += fmt::format("  a{} += o{} / {};\n", id, id, bits(array.stored) / 8);
      } else if (array.space == Array::Space::Local) {
        body += fmt::format("  local {} a{}[{}] __attribute__((aligned(64)));\n", element, id, array.size);
      }
    }
    for (const Text& scalar : scalars) parameters.push_back("int " + scalar);
    return text +
           fmt::format(
               "__attribute__((reqd_work_group_size({}, 1, 1)))\nkernel void gingham_kernel(\n    {}) {{\n{}"
               "  const int group = get_group_id(0) + get_group_id(1) * get_num_groups(0), thread = "
               "get_local_id(0);\n",
               ir::typical(kernel.thread.extent()), fmt::join(parameters, ",\n    "), body);
  }

 private:
  static bool is_direct(const Array& array, int64_t lanes, bool aligned) {
    return lanes == 1 || (aligned && bits(array.stored) == 32);
  }

  Text place(int id, const Array& array, const Text& offset, int64_t lanes) const {
    if (lanes == 1) return fmt::format("a{}[{}]", id, offset);
    return fmt::format("(*({} {}{}*)(a{} + ({})))", array.space == Array::Space::Local ? "local" : "global",
                       array.written ? "" : "const ", type({array.stored, lanes}), id, offset);
  }
};

}  // namespace

const Dialect& opencl_dialect() {
  static const OpenCL dialect;
  return dialect;
}

}  // namespace gingham::codegen
