// Small files that ask for too much. Each is refused by name, under a cap on memory and CPU time.

#include <fmt/format.h>

#include <cstring>

#include "../onnx/writer.h"
#include "command.h"

namespace gingham {
namespace {

using namespace gingham::testing;
using namespace std::string_literals;

const std::string kData = GINGHAM_SOURCE_DIR "/tests/api/data/";
constexpr int64_t kLong = (1 << 30) - 1;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define GINGHAM_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define GINGHAM_SANITIZED
#endif
#endif
#ifdef GINGHAM_SANITIZED
// A sanitizer reserves terabytes, and is many times slower.
const Words kCaps{"prlimit", "--cpu=100"};
#else
const Words kCaps{"prlimit", "--cpu=5", "--data=536870912"};
#endif

class Limits : public CommandTest {
 protected:
  /// Goes as far as kernels, with no device.
  std::string refusal(const std::string& model, const Words& more = {}) const {
    Words words = kCaps;
    words.insert(words.end(), {GINGHAM_COMMAND, "compile", scratch.write("model", model), "--target",
                               "cpu-avx2", "--emit", path("emitted")});
    words.insert(words.end(), more.begin(), more.end());
    const ProcessResult result = run_process(words, 300);
    EXPECT_EQ(result.status, 1) << result.signal;
    return result.err;
  }

  std::string refusal_of_input(const std::string& input) const {
    return refusal(content(kModel), {"-i", scratch.write("input", input)});
  }
};

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

/// A value "x" of zeros, which takes no memory until it is stored.
Fields zeros(const std::vector<int64_t>& shape) {
  return weights("shape", integers(shape)) + node("ConstantOfShape", "shape", "x");
}

std::string onnx(const Fields& graph) { return model_bytes(graph + outputs("y")); }

/// A zip file whose members all claim that size, in its central directory.
std::string claiming(std::string zip, uint32_t size) {
  constexpr size_t kMethodAt = 10, kSizeAt = 24;
  constexpr char kDeflated = 8;
  for (size_t at = 0; (at = zip.find("PK\1\2", at + 1)) != zip.npos;) {
    zip[at + kMethodAt] = kDeflated;
    std::memcpy(&zip[at + kSizeAt], &size, sizeof size);
  }
  return zip;
}

TEST_F(Limits, OnAxes) {
  EXPECT_THAT(refusal(onnx(weights("y", Tensor(DType::Float32, Shape(33, 1))))),
              HasSubstr("33 axes, more than the limit of 32"));
  EXPECT_THAT(refusal(onnx(zeros(Shape(1000, 1)) + node("Neg", "x", "y"))), HasSubstr("limit of 32"));
  EXPECT_THAT(refusal("function (A[1" + repeated(", 1", 32) + "]) -> (B) { B = -A; }"),
              HasSubstr("limit of 32"));
}

TEST_F(Limits, OnElements) {
  for (const Shape& shape :
       {Shape{kLong, kLong}, {kLong, kLong, kLong, 0}, {1 << 16, 1 << 16, 1 << 16, 1 << 16}})
    EXPECT_THAT(refusal(onnx(zeros(shape) + node("Neg", "x", "y"))), HasSubstr("limit of 2^40"));
  EXPECT_THAT(refusal(onnx(field(5, tensor_header("y", DType::Float32, {int64_t{1} << 62, 4})))),
              HasSubstr("limit of 2^31"));
  EXPECT_THAT(refusal("function (A[100000, 100000]) -> (B) { B = -A; }"), HasSubstr("limit of 16.0 GiB"));
  EXPECT_THAT(refusal(onnx(zeros({kLong}) + node("Cast", "x", "n", attribute("to", 7)) +
                           node("Reshape", "x n", "y"))),
              HasSubstr("a tensor that decides a shape"));
}

TEST_F(Limits, OnTablesThatFollowFromSettings) {
  EXPECT_THAT(refusal(onnx(zeros({4}) + weights("to", integers({kLong})) +
                           node("Resize", "x - - to", "y", text_attribute("mode", "linear")))),
              HasSubstr("at most 2^24"));
  EXPECT_THAT(refusal(R"({"class_name": "Sequential", "config": [{"class_name": "MelSpectrogram", "config":
                          {"batch_shape": [1, 100000], "trainable": true, "fft_length": 100000, "num_mel_bins": 9000}}]})"),
              HasSubstr("limit of 2^28"));
}

TEST_F(Limits, OnWhatKernelsAddress) {
  const Fields vast = zeros({1 << 16, 1 << 16}) + weights("all", integers({-1}));
  EXPECT_THAT(refusal(onnx(vast + node("RandomUniformLike", "x", "y"))), HasSubstr("fewer than 2^31"));
  EXPECT_THAT(refusal(onnx(vast + node("Reshape", "x all", "flat") + node("ArgMax", "flat", "y"))),
              HasSubstr("limit of 2^31"));
  EXPECT_THAT(refusal(onnx(zeros({1 << 15, 1 << 15}) + weights("all", integers({-1})) +
                           node("Reshape", "x all", "flat") + node("Gather", "flat all", "y"))),
              HasSubstr("limit of 2^30"));
}

TEST_F(Limits, OnSizeArithmetic) {
  EXPECT_THAT(refusal(onnx(zeros({1}) + weights("to", integers({kLong, kLong, kLong})) +
                           node("Reshape", "x to", "y"))),
              HasSubstr("too large for 64 bits"));
  EXPECT_THAT(refusal_of_input(content(kData + "clean.npy").replace(61, 29, "4611686018427387904, 4, 1), }")),
              HasSubstr("cut short"));
}

TEST_F(Limits, OnNodes) {
  const std::string limit = "more nodes than the limit of 1000000";
  EXPECT_THAT(refusal(onnx(repeated(field(1, ""), 1'000'001))), HasSubstr(limit));
  EXPECT_THAT(refusal(onnx(zeros({kLong}) + node("SplitToSequence", "x", "parts") +
                           node("SequenceLength", "parts", "y"))),
              HasSubstr(limit));

  // Each function, and each model, calls the one before it twice.
  Fields functions;
  std::string layers = R"({"class_name": "ReLU", "config": {"trainable": true}, "shared_object_id": 0})";
  for (int i = 1; i <= 60; ++i) {
    const Fields inner = i == 1 ? field(4, "Neg") : field(4, std::to_string(i - 1)) + field(7, "my");
    functions += field(25, field(1, std::to_string(i)) + field(10, "my") + field(4, "a") + field(5, "c") +
                               field(7, field(1, "a") + field(2, "b") + inner) +
                               field(7, field(1, "b") + field(2, "c") + inner));
    layers +=
        fmt::format(R"(, {{"class_name": "Sequential", "shared_object_id": {0}, "config": {{"layers": [)"
                    R"({{"shared_object_id": {1}}}, {{"shared_object_id": {1}}}]}}}})",
                    i, i - 1);
  }
  EXPECT_THAT(refusal(model_bytes(zeros({1}) + node("my.60", "x", "y") + outputs("y"), 21, functions)),
              HasSubstr(limit));
  EXPECT_THAT(refusal(R"({"class_name": "Sequential", "config": {"layers": [)" + layers + "]}}"),
              HasSubstr(limit));
}

TEST_F(Limits, OnNesting) {
  Fields graph = outputs("y");
  for (int i = 0; i < 1000; ++i)
    graph = node("If", "x", "y", graph_attribute("then_branch", graph)) + outputs("y");
  EXPECT_THAT(refusal(model_bytes(graph)), HasSubstr("nested more than 64 deep"));

  std::string layers = R"({"class_name": "ReLU", "config": {"trainable": true}, "shared_object_id": 0})";
  for (int i = 1; i < 10'000; ++i) {
    layers += fmt::format(
        R"(, {{"class_name": "Sequential", "shared_object_id": {}, "config": [{{"shared_object_id": {}}}]}})",
        i, i - 1);
  }
  EXPECT_THAT(refusal(R"({"class_name": "Sequential", "config": [)" + layers + "]}"),
              HasSubstr("nested more than 256 deep"));
  EXPECT_THAT(
      refusal(R"({"class_name": "Sequential", "config": [)" +
              repeated(R"({"class_name": "Bidirectional", "config": {"trainable": true, "layer": )", 40) +
              "null" + repeated("}}", 40) + "]}"),
      HasSubstr("cannot wrap another"));
  EXPECT_THAT(refusal("function (A[1]) -> (B) { B = " + repeated("(", 100'000)),
              HasSubstr("nested too deeply"));
  EXPECT_THAT(refusal("function (A[1]) -> (B) { B = A" + repeated(" + A", 100'000) + "; }"),
              HasSubstr("more than 1000 operations"));
}

TEST_F(Limits, OnWhatAFileUnpacksTo) {
  const std::string limit = "unpacks to more than";
  EXPECT_THAT(refusal_of_input(claiming(content(kData + "compressed.npz"), 4'000'000'000)), HasSubstr(limit));
  EXPECT_THAT(refusal(claiming(content(kModel), 4'000'000'000)), HasSubstr(limit));
  const Fields none =
      field(1, tensor_header("y", DType::Float32, {0})) + field(2, tensor_header("", DType::Int64, {0}));
  EXPECT_THAT(refusal(onnx(field(15, none + field(3, kLong)))), HasSubstr(limit));
}

TEST_F(Limits, OnPictures) {
  constexpr size_t kPngSizesAt = 16, kJpegSizesAt = 5;
  std::string png = content(kData + "grey.png"), jpeg = content(kData + "colour-progressive.jpg");
  png.replace(kPngSizesAt, 8, "\0\0\x40\0\0\0\x40\0"s);
  jpeg.replace(jpeg.find("\xff\xc2") + kJpegSizesAt, 4, "\x40\0\x40\0"s);
  for (const std::string& picture : {png, jpeg})
    EXPECT_THAT(refusal_of_input(picture), HasSubstr("16384x16384 pixels, more than the limit"));
}

}  // namespace
}  // namespace gingham
