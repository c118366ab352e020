// The bindings behind gingham.GraphBuilder, whose Python class converts arguments and holds a lock.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "conversions.h"

namespace gingham {
namespace {

using Value = GraphBuilder::Value;
using Values = GraphBuilder::Values;
/// A number, or -1 with a name and an example.
using Sizes = std::vector<std::tuple<int64_t, std::string, int64_t>>;

DType dtype_named(std::string_view text) {
  for (int number = 0; number < static_cast<int>(DType::Index); ++number) {
    if (name(static_cast<DType>(number)) == text) return static_cast<DType>(number);
  }
  throw Error("a tensor cannot have the type '" + std::string(text) + "'");
}

std::vector<GraphBuilder::Size> to_sizes(const Sizes& given) {
  std::vector<GraphBuilder::Size> sizes;
  for (const auto& [value, label, example] : given) sizes.emplace_back(label, example).value = value;
  return sizes;
}

/// A copy in this type, which later writes to the array do not reach.
Tensor copy_of(const Input& array, std::string_view dtype) {
  Tensor tensor = to_tensor(array).cast(dtype_named(dtype));
  tensor.mutable_bytes();
  return tensor;
}

/// `form` says which alternative `value` is.
GraphBuilder::Attribute to_attribute(std::string_view form, nb::handle value) {
  if (form == "int") return nb::cast<int64_t>(value);
  if (form == "float") return nb::cast<double>(value);
  if (form == "str") return nb::cast<std::string>(value);
  if (form == "ints") return nb::cast<std::vector<int64_t>>(value);
  if (form == "floats") return nb::cast<std::vector<float>>(value);
  if (form == "strs") return nb::cast<std::vector<std::string>>(value);
  if (form == "dtype") return dtype_named(nb::cast<std::string>(value));
  if (form == "tensor") {
    const auto array = nb::cast<Input>(value);
    return copy_of(array, name(to_tensor(array).dtype()));
  }
  return GraphBuilder::Body([value](const Values& inputs) {
    const nb::gil_scoped_acquire acquire;
    return nb::cast<Values>(value(nb::cast(inputs, nb::rv_policy::copy)));
  });
}

Values add_op(GraphBuilder& builder, const std::string& kind, const Values& inputs,
              const std::map<std::string, std::pair<std::string, nb::object>>& given, int count) {
  GraphBuilder::Attributes attributes;
  for (const auto& [key, pair] : given) attributes.emplace(key, to_attribute(pair.first, pair.second));
  const nb::gil_scoped_release release;
  return builder.op(kind, inputs, attributes, count);
}

auto named_tensor(Value (GraphBuilder::*method)(const std::string&, Tensor)) {
  return [method](GraphBuilder& builder, const std::string& key, const Input& array, std::string_view dtype) {
    return (builder.*method)(key, copy_of(array, dtype));
  };
}

}  // namespace

void bind_graph_builder(nb::module_& module) {
  nb::borrow<nb::class_<Model>>(module.attr("Model"))
      .def("weights",
           [](const Model& model) {
             nb::dict arrays;
             for (const auto& [key, tensor] : model.weights()) arrays[to_str(key)] = to_array(tensor);
             return arrays;
           })
      .def("with_weights", [](const Model& model, const std::map<std::string, Input>& arrays) {
        std::map<std::string, Tensor> tensors;
        const std::map<std::string, Tensor> present = model.weights();
        for (const auto& [key, array] : arrays) {
          Tensor& tensor = tensors[key] = to_tensor(array);
          // A type that NumPy lacks comes as the one that weights() gave.
          if (present.contains(key) && numpy_type(present.at(key).dtype()) == tensor.dtype())
            tensor = tensor.cast(present.at(key).dtype());
        }
        const nb::gil_scoped_release release;
        return model.with_weights(std::move(tensors));
      });
  nb::class_<Value>(module, "GraphValue")
      .def(nb::init<>())
      .def_prop_ro("dtype", [](const Value& value) { return name(value.dtype()); })
      .def_prop_ro("shape", &Value::shape)
      .def_prop_ro("size_names", [](const Value& value) { return value.info().size_names; });
  nb::class_<GraphBuilder>(module, "GraphBuilder")
      .def(nb::init<std::string>())
      .def_ro_static("opset", &GraphBuilder::kOpset)
      .def_prop_rw("label", &GraphBuilder::label, &GraphBuilder::set_label)
      .def("input",
           [](GraphBuilder& builder, const std::string& key, std::string_view dtype, const Sizes& shape) {
             return builder.input(key, dtype_named(dtype), to_sizes(shape));
           })
      .def("constant", [](GraphBuilder& builder, const Input& array,
                          std::string_view dtype) { return builder.constant(copy_of(array, dtype)); })
      .def("weight", named_tensor(&GraphBuilder::weight))
      .def("parameter", named_tensor(&GraphBuilder::parameter))
      .def("state", named_tensor(&GraphBuilder::state))
      .def("assign", &GraphBuilder::assign)
      .def("op", &add_op)
      .def("assume_shape", [](GraphBuilder& builder, const Value& value,
                              const Sizes& shape) { return builder.assume_shape(value, to_sizes(shape)); })
      .def("build", &GraphBuilder::build, NoGil())
      .def("to_onnx", [](const GraphBuilder& builder, const GraphBuilder::Outputs& outputs) {
        const std::string bytes = builder.to_onnx(outputs);
        return nb::bytes(bytes.data(), bytes.size());
      });
}

}  // namespace gingham
