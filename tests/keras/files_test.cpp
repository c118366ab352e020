// Files that are wrong, unusual or incomplete.

#include <fmt/core.h>
#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <random>

#include "cases.h"
#include "frontend/keras/weights.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string refusal(const fs::path& file, const LoadOptions& options = {}) {
  return error_of([&] { load(file, options); });
}

class KerasFiles : public ::testing::Test {
 protected:
  /// A case's architecture with the first `from` changed.
  fs::path edited(const std::string& from, const std::string& to, const fs::path& folder) const {
    std::string text = read_text(folder / "architecture.json");
    const size_t at = text.find(from);
    if (at == std::string::npos) ADD_FAILURE() << "the architecture has no " << from;
    return scratch_.write("edited.json", text.replace(std::min(at, text.size()), from.size(), to));
  }

  std::string refusal_of_edit(const std::string& from, const std::string& to,
                              const std::string& name = "sequential") const {
    const fs::path folder = keras_3_case(name);
    return refusal(edited(from, to, folder), {folder / "model.weights.h5"});
  }

  void expect_answer(const Model& model) const {
    EXPECT_LE(relative_error(evaluate(model, read_numbered(folder_, "input"))[0],
                             read_numbered(folder_, "expected")[0]),
              1e-4);
  }

  ScratchFolder scratch_;
  fs::path folder_ = keras_3_case("sequential");
};

TEST_F(KerasFiles, AreDescribed) {
  const ModelInfo info = load(folder_ / "model.keras").info();
  EXPECT_EQ(info.format, "Keras 3.16.0");
  EXPECT_EQ(info.inputs.at(0).shape, (Shape{-1, 6, 6, 2}));
  EXPECT_EQ(info.outputs.at(0).shape, (Shape{-1, 4}));
  EXPECT_EQ(info.outputs.at(0).name, "dense");
  EXPECT_EQ(info.layers.at(0).kind, "Conv2D");
  EXPECT_EQ(info.layers.at(0).parameters, 3 * 3 * 2 * 3 + 3);

  const ModelInfo keyed = load(keras_3_case("dictionaries") / "model.h5").info();
  EXPECT_EQ(keyed.inputs.at(1).name, "second");
  EXPECT_EQ(keyed.outputs.at(0).name, "y");
}

TEST_F(KerasFiles, KeepTheirWeightsInTheMappedFile) {
  const frontend::keras::Archive archive(folder_ / "model.keras");
  const std::span<const std::byte> member = archive.read("model.weights.h5").bytes;
  const frontend::keras::Hdf5File file(archive.read("model.weights.h5"));
  const std::byte* kernel = file.read("layers/dense/vars/0").bytes().data();
  EXPECT_TRUE(kernel > member.data() && kernel < member.data() + member.size());
}

TEST_F(KerasFiles, OfAnOldSequentialTakeTheInputOfANestedModel) {
  EXPECT_EQ(load(keras_case("keras-2.2.4/trained") / "model.h5").info().inputs.at(0).shape, (Shape{-1, 3}));
}

TEST_F(KerasFiles, AreRecognisedByContent) {
  expect_answer(load(scratch_.write("hdf5.keras", read_text(folder_ / "model.h5"))));
  expect_answer(load(scratch_.write("zip.h5", read_text(folder_ / "model.keras"))));
}

TEST_F(KerasFiles, TakeWeightsFromAnyContainer) {
  for (const char* weights : {"model.h5", "model.keras", "unzipped"})
    expect_answer(load(folder_ / "architecture.json", {folder_ / weights}));
}

TEST_F(KerasFiles, MayBeSavedByAnEditorOrHoldInfinity) {
  const LoadOptions weights{folder_ / "model.weights.h5"};
  expect_answer(load(
      scratch_.write("marked.json", "\xef\xbb\xbf\r\n" + read_text(folder_ / "architecture.json")), weights));
  expect_answer(load(edited("\"momentum\": 0.99", "\"momentum\": [NaN, -Infinity]", folder_), weights));
}

TEST_F(KerasFiles, SayWhatIsMissing) {
  EXPECT_THAT(refusal(folder_ / "model.weights.h5"),
              AllOf(HasSubstr("only weights"), HasSubstr("architecture JSON")));
  EXPECT_THAT(refusal(folder_ / "shards.weights.json"), HasSubstr("architecture JSON"));
  EXPECT_THAT(refusal(folder_ / "architecture.json"), HasSubstr("--weights"));
  EXPECT_THAT(refusal(folder_ / "architecture.json", {scratch_.write("a.h5", "version https://git-lfs")}),
              HasSubstr("Git LFS pointer"));
  EXPECT_THAT(refusal(scratch_.path()), HasSubstr("no config.json"));
  EXPECT_THAT(refusal(scratch_.write("saved/saved_model.pb", "").parent_path()),
              AllOf(HasSubstr("SavedModel"), HasSubstr(".save('model.keras')")));
  EXPECT_THAT(refusal(scratch_.write("other.json", "{\"a\": 1}")), HasSubstr("not the architecture"));
}

TEST_F(KerasFiles, WithFaultyWeightsAreRefused) {
  const std::pair<const char*, const char*> faults[] = {
      {"short-list.h5", "layer 'dense' (Dense): it has 2 weights, but the file holds 1"},
      {"missing.keras", "layer 'dense_1' (Dense): its bias is missing"},
      {"left-over.keras", "'layers/dense/vars/2' that no layer has"},
      {"swapped.keras", "are those of 'dense'"},
      {"link.keras", "its bias is missing"},
      {"external.keras", "another file"},
  };
  for (const auto& [file, message] : faults)
    EXPECT_THAT(refusal(folder_ / (std::string("refused-") + file)), HasSubstr(message));
  EXPECT_THAT(refusal_of_edit("\"filters\": 3", "\"filters\": 4"),
              HasSubstr("layer 'conv2d' (Conv2D): its kernel has the shape 3x3x2x3, but 3x3x2x4 is needed"));
}

TEST_F(KerasFiles, WithUnknownSettingsAreRefusedByName) {
  EXPECT_THAT(refusal_of_edit("\"filters\"", "\"twist\": false, \"filters\""),
              HasSubstr("the setting 'twist'"));
  EXPECT_THAT(refusal_of_edit("\"kwargs\": {}", "\"kwargs\": {\"twist\": 1}", "nested"),
              HasSubstr("the call argument 'twist'"));
  EXPECT_THAT(refusal_of_edit("\"relu\"", "\"my_relu\""), HasSubstr("the activation 'my_relu'"));
  EXPECT_THAT(refusal_of_edit("\"valid\"", "\"full\""), HasSubstr("'padding' must be 'valid' or"));
  EXPECT_THAT(refusal_of_edit("\"strides\": [1, 1]", "\"strides\": [1, 0]"),
              HasSubstr("'strides' must be a positive size"));
  EXPECT_THAT(
      refusal_of_edit("\"keras.layers\", \"class_name\": \"PReLU\"", "\"mine\", \"class_name\": \"PReLU\""),
      HasSubstr("'p_re_lu' (PReLU)"));
  EXPECT_THAT(refusal_of_edit("\"Sequential\"", "\"MyModel\""), HasSubstr("of the class 'MyModel'"));
}

TEST_F(KerasFiles, WithCallsThatWeWouldMisreadAreRefused) {
  const auto refusal_of = [&](const std::string& from, const std::string& to) {
    const fs::path folder = keras_case(std::string(kKeras2) + "/masked_calls");
    return refusal(edited(from, to, folder), {folder / "model.weights.h5"});
  };
  EXPECT_THAT(refusal_of("\"attention_axes\": [1]", "\"attention_axes\": -2"),
              HasSubstr("negative 'attention_axes'"));
  EXPECT_THAT(refusal_of("\"unroll\": true", "\"initial_state\": [[1, 1], [1, 1]]"),
              HasSubstr("constant initial states"));
}

TEST_F(KerasFiles, WithABrokenGraphAreRefused) {
  const std::string history = "\"keras_history\": [\"input_layer_2\", 0, 0]";
  EXPECT_THAT(refusal_of_edit(history, "\"keras_history\": [\"nobody\", 0, 0]", "nested"),
              HasSubstr("'nobody'"));
  EXPECT_THAT(refusal_of_edit(history, "\"keras_history\": [\"dense_1\", 0, 0]", "nested"),
              HasSubstr("its own output"));
  EXPECT_THAT(refusal(scratch_.write("deep.json",
                                     "{\"a\": " + std::string(100000, '[') + std::string(100000, ']') + "}")),
              HasSubstr("nested more than"));
}

TEST_F(KerasFiles, WithImpossibleArgumentsAreRefused) {
  const auto refusal_of_call = [&](std::string_view dtype, std::string_view function,
                                   std::string_view keywords) {
    return refusal(scratch_.write(
        "call.json", fmt::format(R"({{"class_name": "Functional", "keras_version": "2.15.0", "config": {{
        "input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]], "layers": [
        {{"class_name": "InputLayer", "name": "x", "config": {{"batch_input_shape": [1, 1000000000], "dtype": "{}"}}}},
        {{"class_name": "TFOpLambda", "name": "y", "config": {{"function": "{}"}}, "inbound_nodes": [["x", 0, 0, {}]]}}]}}}})",
                                 dtype, function, keywords)));
  };
  EXPECT_THAT(refusal_of_call("float32", "__operators__.getitem", R"({"slice_spec": {"start": NaN}})"),
              HasSubstr("'start' must be an integer"));
  EXPECT_THAT(refusal_of_call("float32", "unstack", R"({"axis": 1})"),
              HasSubstr("more nodes than the limit"));
  EXPECT_THAT(refusal_of_call("string", "unstack", "{}"), HasSubstr("'x' does not hold numbers"));
}

TEST_F(KerasFiles, ListAllPythonLayersAtOnce) {
  const fs::path folder = keras_3_case("python_code");
  for (const char* file : {"model.keras", "model.h5"}) {
    EXPECT_THAT(refusal(folder / file), AllOf(HasSubstr("'outer' (Affine)"), HasSubstr("'inner' (Affine)")));
  }
}

TEST_F(KerasFiles, ReadNothingOutsideTheirFolder) {
  const fs::path architecture = folder_ / "architecture.json";
  const fs::path outside = scratch_.write("outside.h5", read_text(folder_ / "model.weights.h5"));
  for (const std::string& shard : {std::string("../outside.h5"), outside.string()}) {
    const fs::path index =
        scratch_.write("model/index.json", "{\"weight_map\": {\"/layers\": \"" + shard + "\"}}");
    EXPECT_THAT(refusal(architecture, {index}), HasSubstr("outside the model's folder"));
  }
  fs::copy(folder_ / "unzipped", scratch_.path() / "linked");
  fs::remove(scratch_.path() / "linked/model.weights.h5");
  fs::create_symlink(outside, scratch_.path() / "linked/model.weights.h5");
  EXPECT_THAT(refusal(scratch_.path() / "linked"), HasSubstr("outside the model's folder"));
  // The folder's own files cannot name another folder as the model's.
  fs::remove(scratch_.path() / "linked/config.json");
  fs::create_symlink(scratch_.write("other.json", read_text(folder_ / "unzipped/config.json")),
                     scratch_.path() / "linked/config.json");
  EXPECT_THAT(refusal(scratch_.path() / "linked"),
              HasSubstr("'config.json' lies outside the model's folder"));
}

TEST_F(KerasFiles, FollowTheLinksOfADownloadCache) {
  const fs::path snapshot = scratch_.path() / "snapshots/1";
  fs::create_directories(snapshot);
  for (const fs::path& file : list_folder(folder_ / "unzipped"))
    fs::create_symlink(scratch_.write("blobs" / file.stem(), read_text(file)), snapshot / file.filename());
  expect_answer(load(snapshot));
}

TEST_F(KerasFiles, ThatAreCutOrChangedAreRefused) {
  for (const char* file : {"model.keras", "model.h5"}) {
    const std::string whole = read_text(folder_ / file);
    for (const size_t size : {size_t{10}, whole.size() / 2, whole.size() - 1}) {
      EXPECT_THAT(refusal(scratch_.write("cut", whole.substr(0, size))), HasSubstr("cut short"))
          << file << size;
    }
  }
  std::string changed = read_text(folder_ / "model.keras");
  changed[changed.size() - 1000] ^= 1;
  EXPECT_THAT(refusal(scratch_.write("changed", changed)),
              HasSubstr("model.weights.h5 in the archive is damaged"));
}

/// Each value in a configuration is swapped for others: the model must load or give an Error.
TEST_F(KerasFiles, SurviveAnyValueInTheConfiguration) {
  const char* const values[] = {"null",  "0",  "-1",  "7",  "1e30",     "true",
                                "\"x\"", "[]", "[1]", "{}", "[[0, 0]]", "1073741823"};
  std::mt19937 random(1);
  for (const std::string& name : {std::string(kKeras3) + "/sequential", std::string(kKeras2) + "/nested"}) {
    const fs::path folder = keras_case(name);
    const std::string text = read_text(folder / "architecture.json");
    for (int trial = 0; trial < 150; ++trial) {
      const size_t at = text.find("\": ", random() % (text.size() - 100)) + 3;
      const std::string key = text.substr(text.rfind('"', at - 4), at - text.rfind('"', at - 4));
      // The old value moves under a key that never matters.
      const std::string changed =
          text.substr(0, at) + values[random() % std::size(values)] + ", \"seed\": " + text.substr(at);
      EXPECT_NE(refusal(scratch_.write("changed.json", changed), {folder / "model.weights.h5"}),
                "an internal error")
          << key;
    }
  }
}

}  // namespace
}  // namespace gingham::testing
