#include <gingham/error.h>
#include <gingham/model.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <set>

#include "frontend/onnx/load.h"
#include "support/os/files.h"
#include "support/text.h"
#include "writer.h"

namespace gingham::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string external_model(const std::string& location, const std::string& offset = "4") {
  const auto entry = [](const std::string& key, const std::string& value) {
    return field(13, field(1, key) + field(2, value));
  };
  const Fields tensor = tensor_header("w", DType::Float32, {2}) + field(14, 1) + entry("location", location) +
                        entry("offset", offset);
  return model_bytes(field(5, tensor) + outputs("w"));
}

std::string three_floats() { return std::string(as_text(floats({1, 2, 3}).bytes())); }

TEST(OnnxFile, DescribesTheModelWithoutInputsThatHaveWeights) {
  const OnnxFile file(model_bytes(input("x") + input("w") + weights("w", floats({1, 2})) +
                                  node("Add", "x w", "y") + outputs("y")));
  const ModelInfo info = file.load().info;
  EXPECT_EQ(info.format, "ONNX opset 21");
  ASSERT_EQ(info.inputs.size(), 1);
  EXPECT_EQ(info.inputs[0].name, "x");
  ASSERT_EQ(info.layers.size(), 1);
  EXPECT_EQ(info.layers[0].kind, "Add");
  EXPECT_EQ(info.layers[0].parameters, 2);
}

TEST(OnnxFile, WeightsAreViewsOfTheFile) {
  const OnnxFile file(model_bytes(weights("w", floats({1, 2})) + outputs("w")));
  ir::Trace trace({});
  const Tensor tensor = file.load().lower(trace)[0].as<ir::Constant>()->tensor;
  // The bytes before the elements are still those of their protobuf field: its key and its length.
  EXPECT_EQ(as_text({tensor.bytes().data() - 2, 10}), field(9, std::string(as_text(floats({1, 2}).bytes()))));
}

TEST(OnnxFile, ReadsBitPatternsAndNibblesFromIntegerFields) {
  const Fields half = tensor_header("h", DType::Float16, {2}) + field(5, 0x3C00) + field(5, 0xC000);
  const Fields brain = tensor_header("b", DType::BFloat16, {1}) + field(5, 0x4040);
  const Fields nibbles = tensor_header("n", DType::Int4, {3}) + field(5, 0xF2) + field(5, 0x07);
  const Tensors got =
      OnnxFile(model_bytes(field(5, half) + field(5, brain) + field(5, nibbles) + outputs("h b n")))
          .evaluate({});
  EXPECT_THAT(elements(got[0]), ElementsAre(1, -2));
  EXPECT_THAT(elements(got[1]), ElementsAre(3));
  EXPECT_THAT(elements(got[2]), ElementsAre(2, -1, 7));
}

TEST(OnnxFile, ReadsSparseWeights) {
  const Fields values = tensor_header("s", DType::Int64, {2}) + field(7, 5) + field(7, 6);
  const Fields places = tensor_header("", DType::Int64, {2}) + field(7, 1) + field(7, 3);
  const OnnxFile file(
      model_bytes(field(15, field(1, values) + field(2, places) + field(3, 4)) + outputs("s")));
  EXPECT_THAT(elements(file.evaluate({})[0]), ElementsAre(0, 5, 0, 6));
}

TEST(OnnxFile, ReadsExternalData) {
  const OnnxFile file(external_model("parts/data"));
  EXPECT_THAT(file.error(),
              AllOf(HasSubstr("tensor 'w'"), HasSubstr("'parts/data' must lie beside the model")));
  file.folder.write("model/parts/data", three_floats());
  EXPECT_THAT(elements(file.evaluate({})[0]), ElementsAre(2, 3));
  file.folder.write("model/model.onnx", external_model("parts/data", "8"));
  EXPECT_THAT(file.error(), HasSubstr("cut short"));
  file.folder.write("model/parts/data", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n");
  EXPECT_THAT(file.error(), HasSubstr("'parts/data' is a Git LFS pointer"));
}

TEST(OnnxFile, ExternalDataGoesIntoAGinghamFile) {
  const ScratchFolder elsewhere;
  {
    const OnnxFile file(external_model("data"));
    file.folder.write("model/data", three_floats());
    load(file.path()).save(elsewhere.path() / "saved");
    const SharedBytes bytes = map_file(file.path());
    EXPECT_THAT([&] { load_from_memory(bytes.bytes); },
                ::testing::ThrowsMessage<Error>(HasSubstr("only from a path")));
  }
  ir::Trace trace(Tensors{});
  const ir::Value weights = load(elsewhere.path() / "saved").definition().lower(trace)[0];
  EXPECT_THAT(elements(weights.as<ir::Constant>()->tensor), ElementsAre(2, 3));
}

TEST(OnnxFile, ExternalDataStaysInTheModelsFolder) {
  const OnnxFile file("");
  const std::filesystem::path outside = file.folder.write("other", three_floats());
  create_symlink(outside, file.path().parent_path() / "link");
  create_symlink(file.folder.path(), file.path().parent_path() / "up");
  for (const std::string location : {"../other", "a/../../other", "link", "up/other", outside.c_str()}) {
    file.folder.write("model/model.onnx", external_model(location));
    EXPECT_THAT(file.error(), HasSubstr("outside the model's folder")) << location;
  }
}

TEST(OnnxFile, FollowsTheLinksOfADownloadCache) {
  const OnnxFile file("");
  remove(file.path());
  create_symlink(file.folder.write("blobs/1", external_model("data")), file.path());
  create_symlink(file.folder.write("blobs/2", three_floats()), file.path().parent_path() / "data");
  EXPECT_THAT(elements(file.evaluate({})[0]), ElementsAre(2, 3));
}

TEST(OnnxFile, SortsNodesAndDropsThoseThatNoOutputNeeds) {
  const OnnxFile file(model_bytes(input("x") + node("Neg", "a", "y") + node("Unknown", "x", "z") +
                                  node("Abs", "x", "a") + outputs("y")));
  EXPECT_THAT(elements(file.evaluate({floats({-1, 2})})[0]), ElementsAre(-1, -2));
}

TEST(OnnxFile, ListsAllThatIsNotSupportedInOneMessage) {
  const Fields branch = node("my.Inner", "x", "t") + outputs("t");
  const Fields text = field(11, field(1, "s") + field(2, field(1, field(1, 8))));
  const OnnxFile file(model_bytes(input("x") + text + node("Zeta", "x", "a") + node("Zeta", "a", "b") +
                                  node("If", "b", "y", graph_attribute("then_branch", branch)) +
                                  outputs("y")));
  EXPECT_EQ(file.error(),
            "the model has operators that are not supported: Zeta, my.Inner; and element types that are not "
            "supported: string");
}

TEST(OnnxFile, NamesWhatIsMalformed) {
  const auto error = [](const Fields& graph, int64_t opset = 21) {
    return OnnxFile(model_bytes(graph, opset)).error();
  };
  EXPECT_THAT(error(node("Neg", "y", "a") + node("Neg", "a", "y") + outputs("y")),
              HasSubstr("its own output"));
  EXPECT_EQ(error(node("Neg", "a", "y") + outputs("y")), "node 'y' (Neg): nothing gives the value 'a'");
  EXPECT_THAT(error(field(5, tensor_header("w", DType::Int8, {1 << 20, 1 << 10})) + outputs("w")),
              HasSubstr("tensor 'w'"));
  EXPECT_THAT(error("", 99), HasSubstr("opset 99"));
  const Fields calls_itself = field(1, "F") + field(10, "my") + field(5, "y") +
                              field(7, field(2, "y") + field(4, "F") + field(7, "my"));
  EXPECT_THAT(
      OnnxFile(model_bytes(node("my.F", "", "y") + outputs("y"), 21, field(25, calls_itself))).error(),
      HasSubstr("nested"));
}

TEST(OnnxFile, ADamagedFileGivesAResultOrAnError) {
  const std::string whole =
      model_bytes(input("x") + weights("w", Tensor({1, 1, 2}, std::vector<float>{1, 2})) +
                  weights("s", integers({1, 1, -1})) + node("Reshape", "x s", "r") +
                  node("Conv", "r w", "c", attribute("pads", {1, 0})) +
                  node("Softmax", "c", "y", attribute("axis", 2)) + outputs("y"));
  const OnnxFile file(whole);
  const Tensors inputs{floats({1, 2, 3})};
  ASSERT_EQ(file.error(inputs), "no error");
  for (size_t length = 1; length < whole.size(); ++length) {
    file.folder.write("model/model.onnx", whole.substr(0, length));
    EXPECT_THAT(file.error(inputs), ::testing::ContainsRegex("cut short|unfinished download")) << length;
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = whole;
    damaged[random() % whole.size()] = static_cast<char>(random());
    file.folder.write("model/model.onnx", damaged);
    try {
      ir::Trace trace(inputs);
      file.load().lower(trace);
    } catch (const Error& error) {
      EXPECT_EQ(dynamic_cast<const InternalError*>(&error), nullptr) << error.what();
    }
  }
}

TEST(OnnxFile, TheManualListsJustTheSupportedOperators) {
  std::ifstream manual(GINGHAM_SOURCE_DIR "/docs/onnx.md");
  std::set<std::string> listed;
  bool in_table = false;
  for (std::string line; std::getline(manual, line);) {
    if (line.starts_with("#")) in_table = line == "## Operators";
    const std::vector<std::string_view> cells = split(line, '|');
    if (!in_table || cells.size() < 4 || !cells[0].empty()) continue;
    const std::string_view domain = trim(cells[1]).starts_with('`') ? split(cells[1], '`')[1] : "";
    const std::vector<std::string_view> pieces = split(cells[2], '`');
    for (size_t i = 1; i < pieces.size(); i += 2) {
      listed.insert(std::string(domain) + (domain.empty() ? "" : ".") + std::string(pieces[i]));
    }
  }
  EXPECT_THAT(listed, ::testing::ElementsAreArray(frontend::onnx::supported_operators()));
}

}  // namespace
}  // namespace gingham::testing
