#include <gingham/c_api.h>
#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <thread>

#include "testing/scratch.h"

namespace gingham {
namespace {

using namespace ::testing;

/// Frees a handle, and converts to what functions take and to what they fill in.
template <typename T, void (*Free)(T*)>
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { Free(pointer); }
  operator T*() const { return pointer; }
  operator T**() { return &pointer; }

  T* pointer = nullptr;
};
using COptions = Handle<gingham_options, gingham_options_free>;
using CModel = Handle<gingham_model, gingham_model_free>;
using CTensor = Handle<gingham_tensor, gingham_tensor_free>;
using CSession = Handle<gingham_session, gingham_session_free>;

MATCHER(Succeeds, "") {
  *result_listener << gingham_last_error();
  return arg == GINGHAM_OK;
}

MATCHER_P2(Fails, status, text, "") {
  *result_listener << gingham_last_error();
  return arg == status && Value(gingham_last_error(), HasSubstr(text));
}

/// Adds its input to a running total, and gives the new total.
struct Accumulator {
  Accumulator() {
    const auto x = builder.input("x", DType::Float32, {"batch", 2});
    const auto total = builder.state("total", Tensor(DType::Float32, {1, 2}));
    const auto sum =
        builder.op("Add", {total, builder.op("ReduceSum", {x, builder.constant(Tensor(DType::Int64, {1}))})});
    builder.assign(total, sum);
    outputs = {{"sum", sum}};
  }

  gingham_status load(gingham_model** model) const {
    const std::string bytes = builder.to_onnx(outputs);
    return gingham_model_load_from_memory(bytes.data(), bytes.size(), nullptr, model);
  }

  GraphBuilder builder;
  GraphBuilder::Outputs outputs;
};

std::vector<float> run(gingham_session* session, gingham_tensor* input) {
  CTensor output;
  const void* data = nullptr;
  size_t size = 0;
  EXPECT_THAT(gingham_session_run(session, &input, 1, output, 1), Succeeds());
  EXPECT_THAT(gingham_tensor_data(output, &data, &size), Succeeds());
  return {static_cast<const float*>(data), static_cast<const float*>(data) + size / sizeof(float)};
}

TEST(CApiTest, LoadsFromAUtf8PathAndDescribesTheModel) {
  const gingham::testing::ScratchFolder folder;
  const std::filesystem::path path = folder.path() / u8"modèle.gingham";
  const Accumulator accumulator;
  accumulator.builder.build(accumulator.outputs).save(path);
  CModel model;
  ASSERT_THAT(gingham_model_load(reinterpret_cast<const char*>(path.u8string().c_str()), nullptr, model),
              Succeeds());

  size_t inputs = 0, outputs = 0;
  const char* name = nullptr;
  gingham_dtype dtype = 0;
  int32_t rank = 0;
  const int64_t* shape = nullptr;
  ASSERT_THAT(gingham_model_input_count(model, &inputs), Succeeds());
  ASSERT_THAT(gingham_model_output_count(model, &outputs), Succeeds());
  EXPECT_EQ(std::pair(inputs, outputs), (std::pair<size_t, size_t>(1, 1)));
  ASSERT_THAT(gingham_model_input(model, 0, &name, &dtype, &rank, &shape), Succeeds());
  EXPECT_STREQ(name, "x");
  EXPECT_EQ(dtype, GINGHAM_FLOAT32);
  EXPECT_THAT(Shape(shape, shape + rank), ElementsAre(-1, 2));
  ASSERT_THAT(gingham_model_output(model, 0, &name, nullptr, nullptr, nullptr), Succeeds());
  EXPECT_STREQ(name, "sum");
  EXPECT_THAT(gingham_model_output(model, 1, &name, nullptr, nullptr, nullptr),
              Fails(GINGHAM_INVALID_ARGUMENT, "no output at position 1; there are 1"));
  EXPECT_EQ(gingham_version(), version());
}

TEST(CApiTest, RunsOnAListedDeviceAndResetsStates) {
  CSession session;
  {
    Handle<gingham_device_list, gingham_device_list_free> list;
    size_t size = 0;
    const char *id = nullptr, *text = nullptr;
    ASSERT_THAT(gingham_device_list_create(nullptr, list), Succeeds());
    ASSERT_THAT(gingham_device_list_size(list, &size), Succeeds());
    for (size_t i = 0; i < size; ++i) {
      ASSERT_THAT(gingham_device_list_property(list, i, "selected", &text), Succeeds());
      if (text[0] == '1') gingham_device_list_property(list, i, "id", &id);
    }
    EXPECT_THAT(gingham_device_list_advice(list, &text), Succeeds());
    EXPECT_THAT(gingham_device_list_property(list, size, "id", &text),
                Fails(GINGHAM_INVALID_ARGUMENT, "no device"));
    EXPECT_THAT(gingham_device_list_property(list, 0, "age", &text),
                Fails(GINGHAM_INVALID_ARGUMENT, "'age'"));

    // The session outlives all that it was made from.
    COptions options;
    CModel model;
    Handle<gingham_device, gingham_device_free> device;
    ASSERT_THAT(gingham_options_create(options), Succeeds());
    ASSERT_THAT(gingham_options_set(options, "device", id), Succeeds());
    ASSERT_THAT(gingham_options_set(options, "memory_budget", "64M"), Succeeds());
    ASSERT_THAT(gingham_device_open(options, device), Succeeds());
    ASSERT_THAT(gingham_device_property(device, "id", &text), Succeeds());
    EXPECT_STREQ(text, id);
    ASSERT_THAT(Accumulator().load(model), Succeeds());
    ASSERT_THAT(gingham_session_create(model, device, options, session), Succeeds());
  }
  std::array<float, 4> numbers{1, 2, 3, 4};
  const Shape shape{2, 2};
  CTensor copy, view;
  ASSERT_THAT(gingham_tensor_create(GINGHAM_FLOAT32, 2, shape.data(), numbers.data(), sizeof numbers, copy),
              Succeeds());
  ASSERT_THAT(gingham_tensor_view(GINGHAM_FLOAT32, 2, shape.data(), numbers.data(), sizeof numbers, view),
              Succeeds());
  numbers[0] = 11;
  EXPECT_THAT(run(session, copy), ElementsAre(4, 6));
  EXPECT_THAT(run(session, view), ElementsAre(18, 12));
  ASSERT_THAT(gingham_session_reset_states(session), Succeeds());
  EXPECT_THAT(run(session, copy), ElementsAre(4, 6));

  CTensor wrong, none, output;
  const int64_t four = 4;
  ASSERT_THAT(gingham_tensor_create(GINGHAM_FLOAT32, 1, &four, numbers.data(), sizeof numbers, wrong),
              Succeeds());
  EXPECT_THAT(gingham_session_run(session, wrong, 1, output, 1),
              Fails(GINGHAM_ERROR, "expects the shape ?x2"));
  EXPECT_THAT(gingham_session_run(session, none, 1, output, 1),
              Fails(GINGHAM_INVALID_ARGUMENT, "input 0 is NULL"));
  EXPECT_THAT(gingham_session_run(session, copy, 0, output, 1), Fails(GINGHAM_INVALID_ARGUMENT, "1 inputs"));
  EXPECT_THAT(gingham_session_run(session, copy, 1, nullptr, 1),
              Fails(GINGHAM_INVALID_ARGUMENT, "'outputs'"));
  EXPECT_EQ(output.pointer, nullptr);
}

TEST(CApiTest, EachTypeHasItsNumberAndItsSize) {
  const std::map<gingham_dtype, size_t> pair_sizes{
      {GINGHAM_BOOL, 2},    {GINGHAM_INT4, 1},    {GINGHAM_UINT4, 1},   {GINGHAM_INT8, 2},
      {GINGHAM_UINT8, 2},   {GINGHAM_INT16, 4},   {GINGHAM_UINT16, 4},  {GINGHAM_INT32, 8},
      {GINGHAM_UINT32, 8},  {GINGHAM_INT64, 16},  {GINGHAM_UINT64, 16}, {GINGHAM_BFLOAT16, 4},
      {GINGHAM_FLOAT16, 4}, {GINGHAM_FLOAT32, 8}, {GINGHAM_FLOAT64, 16}};
  const std::array<char, 16> zeros{};
  const int64_t two = 2;
  for (const auto& [dtype, size] : pair_sizes) {
    CTensor tensor;
    gingham_dtype found = 0;
    ASSERT_THAT(gingham_tensor_create(dtype, 1, &two, zeros.data(), size, tensor), Succeeds());
    ASSERT_THAT(gingham_tensor_type(tensor, &found, nullptr, nullptr), Succeeds());
    EXPECT_EQ(found, dtype);
  }
}

TEST(CApiTest, WrongArgumentsGiveAStatusAndAMessage) {
  const auto invalid = [](const char* text) { return Fails(GINGHAM_INVALID_ARGUMENT, text); };
  COptions options;
  ASSERT_THAT(gingham_options_create(options), Succeeds());
  EXPECT_THAT(gingham_options_create(nullptr), invalid("gingham_options_create: 'options' is NULL"));
  EXPECT_THAT(gingham_options_set(options, "colour", "red"), invalid("no option 'colour'"));
  EXPECT_THAT(gingham_options_set(options, "precision", "fp8"), invalid("one of fp32"));
  EXPECT_THAT(gingham_options_set(options, "seed", "-1"), invalid("not '-1'"));
  EXPECT_THAT(gingham_options_set(options, "memory_budget", "much"), invalid("much"));
  EXPECT_THAT(gingham_options_set(options, "seed", nullptr), invalid("'value' is NULL"));

  CTensor tensor;
  const std::array<float, 3> data{};
  const int64_t two = 2, negative = -2, huge = INT64_MAX;
  EXPECT_THAT(gingham_tensor_create(8, 1, &two, data.data(), 8, tensor), invalid("8 is not a gingham_dtype"));
  EXPECT_THAT(gingham_tensor_create(GINGHAM_FLOAT32, -1, &two, data.data(), 8, tensor), invalid("rank"));
  EXPECT_THAT(gingham_tensor_create(GINGHAM_FLOAT32, 1, nullptr, data.data(), 8, tensor), invalid("'shape'"));
  EXPECT_THAT(gingham_tensor_create(GINGHAM_FLOAT32, 1, &two, nullptr, 8, tensor), invalid("'data'"));
  EXPECT_THAT(gingham_tensor_create(GINGHAM_FLOAT32, 1, &two, data.data(), 12, tensor), invalid("12"));
  EXPECT_THAT(gingham_tensor_view(GINGHAM_FLOAT32, 1, &negative, data.data(), 8, tensor), invalid("size"));
  EXPECT_THAT(gingham_tensor_view(GINGHAM_FLOAT32, 1, &huge, data.data(), 8, tensor), invalid("tensor"));

  CModel model;
  CSession session;
  EXPECT_THAT(gingham_model_load(nullptr, nullptr, model), invalid("'path' is NULL"));
  EXPECT_THAT(gingham_model_load("absent.onnx", nullptr, model), Fails(GINGHAM_ERROR, "absent.onnx"));
  EXPECT_THAT(gingham_model_load_from_memory("nonsense", 8, nullptr, model), Fails(GINGHAM_ERROR, "not a"));
  EXPECT_THAT(gingham_model_load_from_memory(nullptr, 0, nullptr, model), Fails(GINGHAM_ERROR, "not a"));
  EXPECT_THAT(gingham_session_create(model, nullptr, nullptr, session), invalid("'model' is NULL"));
  EXPECT_THAT(gingham_session_reset_states(session), invalid("'session' is NULL"));

  ASSERT_THAT(Accumulator().load(model), Succeeds());
  ASSERT_THAT(gingham_options_set(options, "device", "opencl:99"), Succeeds());
  EXPECT_THAT(gingham_session_create(model, nullptr, options, session),
              Fails(GINGHAM_DEVICE_ERROR, "opencl:99"));
}

TEST(CApiTest, EachThreadHasItsOwnMessage) {
  gingham_options_create(nullptr);
  std::thread([] {
    EXPECT_STREQ(gingham_last_error(), "");
    gingham_session_reset_states(nullptr);
  }).join();
  EXPECT_THAT(gingham_last_error(), HasSubstr("gingham_options_create"));
}

}  // namespace
}  // namespace gingham
