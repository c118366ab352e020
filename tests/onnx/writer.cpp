#include "writer.h"

#include <gingham/error.h>

#include <protozero/pbf_writer.hpp>

#include "frontend/onnx/load.h"
#include "frontend/onnx/types.h"
#include "ir/reference.h"
#include "support/text.h"

namespace gingham::testing {
namespace {

int64_t code_of(DType dtype) {
  int64_t code = 0;
  while (frontend::onnx::dtype_for(code) != dtype) ++code;
  return code;
}

Fields each_name(const std::string& names, const std::function<Fields(const std::string&)>& write) {
  Fields fields;
  for (const std::string_view name : split(names, ' ')) fields += write(std::string(name == "-" ? "" : name));
  return fields;
}

Fields attribute_of(const std::string& name, int64_t kind, const Fields& value) {
  return field(5, field(1, name) + field(20, kind) + value);
}

}  // namespace

Fields field(uint32_t tag, int64_t number) {
  Fields fields;
  protozero::pbf_writer(fields).add_int64(tag, number);
  return fields;
}

Fields field(uint32_t tag, const std::string& bytes) {
  Fields fields;
  protozero::pbf_writer(fields).add_bytes(tag, bytes);
  return fields;
}

Fields tensor_header(const std::string& name, DType dtype, const Shape& shape) {
  Fields fields = field(8, name) + field(2, code_of(dtype));
  for (const int64_t size : shape) fields += field(1, size);
  return fields;
}

Fields node(const std::string& kind, const std::string& inputs, const std::string& outputs,
            const Fields& attributes) {
  const size_t dot = kind.rfind('.');
  const Fields domain = dot == std::string::npos ? "" : field(7, kind.substr(0, dot));
  return field(1, each_name(inputs, [](const std::string& name) { return field(1, name); }) +
                      each_name(outputs, [](const std::string& name) { return field(2, name); }) +
                      field(4, kind.substr(dot + 1)) + domain + attributes);
}

Fields weights(const std::string& name, const Tensor& tensor) {
  return field(5, tensor_header(name, tensor.dtype(), tensor.shape()) +
                      field(9, std::string(as_text(tensor.bytes()))));
}

Fields input(const std::string& name, DType dtype) {
  return field(11, field(1, name) + field(2, field(1, field(1, code_of(dtype)))));
}

Fields outputs(const std::string& names) {
  return each_name(names, [](const std::string& name) { return field(12, field(1, name)); });
}

Fields attribute(const std::string& name, int64_t value) { return attribute_of(name, 2, field(3, value)); }

Fields attribute(const std::string& name, const std::vector<int64_t>& values) {
  Fields list;
  for (const int64_t value : values) list += field(8, value);
  return attribute_of(name, 7, list);
}

Fields real_attribute(const std::string& name, float value) {
  Fields fields;
  protozero::pbf_writer(fields).add_float(2, value);
  return attribute_of(name, 1, fields);
}

Fields text_attribute(const std::string& name, const std::string& text) {
  return attribute_of(name, 3, field(4, text));
}

Fields graph_attribute(const std::string& name, const Fields& graph) {
  return attribute_of(name, 5, field(6, graph));
}

std::string model_bytes(const Fields& graph, int64_t opset, const Fields& more) {
  return field(1, 10) + field(7, graph) + field(8, field(2, opset)) + more;
}

Tensor floats(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

Tensor integers(const std::vector<int64_t>& values) { return {{std::ssize(values)}, values}; }

std::vector<double> elements(const Tensor& tensor) {
  std::vector<double> values;
  for (int64_t i = 0; i < tensor.size(); ++i) values.push_back(tensor.real(i));
  return values;
}

frontend::Model OnnxFile::load(const HostOperators& custom) const {
  return frontend::onnx::load(path_, custom);
}

Tensors OnnxFile::evaluate(Tensors inputs, const HostOperators& custom) const {
  ir::Trace trace(inputs);
  const ir::Values results = load(custom).lower(trace);
  const ir::Graph graph = trace.graph(results);
  ir::verify(graph);
  for (const auto& state : trace.states()) inputs.push_back(state.initial);
  Tensors tensors = ir::evaluate(graph, inputs);
  tensors.resize(results.size());
  return tensors;
}

std::string OnnxFile::error(const Tensors& inputs) const {
  try {
    evaluate(inputs);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace gingham::testing
