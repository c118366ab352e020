// Models that real Keras releases wrote, against the numbers that they computed.

#include <gingham/tile.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "cases.h"
#include "devices/open.h"
#include "frontend/gingham_file/model_file.h"
#include "frontend/keras/load.h"
#include "frontend/model_replacement.h"
#include "ir/reference.h"
#include "runtime/executor.h"
#include "support/text.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham::testing {
namespace {

namespace fs = std::filesystem;

/// Runs a model once more, with the state that its earlier runs left.
using Runner = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

Runner reference_runner(const frontend::Model& model) {
  return [model, states = std::vector<Tensor>()](std::vector<Tensor> inputs) mutable {
    ir::Trace trace(inputs);
    const ir::Graph graph = trace.graph(model.lower(trace));
    ir::verify(graph);
    for (size_t i = 0; i < trace.states().size(); ++i)
      inputs.push_back(states.empty() ? trace.states()[i].initial : states[i]);
    std::vector<Tensor> outputs = ir::evaluate(graph, inputs);
    states.assign(outputs.end() - std::ssize(trace.states()), outputs.end());
    outputs.resize(outputs.size() - states.size());
    return outputs;
  };
}

void expect_answers(const frontend::Model& model, const Runner& run, const fs::path& folder,
                    double tolerance) {
  std::vector<Tensor> inputs = read_numbered(folder, "input");
  ASSERT_EQ(inputs.size(), model.info.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = inputs[i].cast(model.info.inputs[i].dtype);
  for (int round = 0; round == 0 || !read_numbered(folder, "expected", round).empty(); ++round) {
    const std::vector<Tensor> got = run(inputs), want = read_numbered(folder, "expected", round);
    ASSERT_EQ(got.size(), want.size());
    for (size_t i = 0; i < got.size(); ++i) {
      const TensorInfo& declared = model.info.outputs[i];
      SCOPED_TRACE("output " + std::to_string(i) + ", " + declared.name + ", run " + std::to_string(round));
      EXPECT_LE(relative_error(got[i], want[i]), tolerance);
      EXPECT_EQ(name(got[i].dtype()), name(want[i].dtype()));
      if (!declared.shape) continue;
      EXPECT_EQ(declared.dtype, want[i].dtype());
      EXPECT_TRUE(std::ranges::equal(*declared.shape, want[i].shape(),
                                     [](auto a, auto b) { return a < 0 || a == b; }));
    }
  }
}

/// Under a 16-bit policy Keras rounds after each step, and we do not.
double tolerance_of(const fs::path& folder) { return folder.filename() == "mixed_precision" ? 2e-3 : 1e-4; }

frontend::Model load_case(const fs::path& file) {
  frontend::keras::LoadOptions options;
  if (file.parent_path().filename() == "python_code") {
    options.replacements["Affine"] =
        frontend::ModelReplacement{tile::parse("function (X, W, B) -> (Y) { Y = X * W + B; }").definition()};
    options.replacements["doubling"] =
        frontend::ModelReplacement{tile::parse("function (X) -> (Y) { Y = X + X; }").definition()};
  }
  const bool weights_only = file.filename().string().find(".weights.") != std::string::npos;
  if (weights_only) options.weights = file;
  return frontend::keras::load(weights_only ? file.parent_path() / "architecture.json" : file, options);
}

/// Each way that a case's model was saved.
std::vector<fs::path> containers(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (name.starts_with("model.") || name.starts_with("same-") || name == "unzipped" ||
        name == "shards.weights.json") {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

std::string identifier(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !std::isalnum(c); }, '_');
  return text;
}

class KerasCase : public ::testing::TestWithParam<std::string> {};

TEST_P(KerasCase, MatchesInEveryContainer) {
  const fs::path folder = keras_case(GetParam());
  ASSERT_FALSE(containers(folder).empty());
  for (const fs::path& file : containers(folder)) {
    SCOPED_TRACE(file.filename().string());
    const frontend::Model model = load_case(file);
    expect_answers(model, reference_runner(model), folder, tolerance_of(folder));
  }
}

TEST_P(KerasCase, MatchesFromAGinghamFile) {
  const fs::path folder = keras_case(GetParam());
  const ScratchFolder scratch;
  const frontend::Model original = load_case(containers(folder).at(0));
  frontend::gingham_file::save(original, "", scratch.path() / "model.gingham");
  const frontend::Model model = frontend::gingham_file::load(map_file(scratch.path() / "model.gingham"), {});
  expect_answers(model, reference_runner(model), folder, tolerance_of(folder));
}

INSTANTIATE_TEST_SUITE_P(Reference, KerasCase, ::testing::ValuesIn(keras_case_names()),
                         [](const auto& test) { return identifier(test.param); });

/// An API, and the family to make schedules for.
struct Platform {
  std::string device, target;
};

void PrintTo(const Platform& platform, std::ostream* out) {
  *out << platform.device << ' ' << platform.target;
}

class KerasOnDevice : public ::testing::TestWithParam<Platform> {
 protected:
  /// Any message of the validation layers throws.
  void SetUp() override { device_ = devices::open_device(GetParam().device, {.validate = true}); }

  /// Returns the number of launches.
  size_t check(const fs::path& folder, double tolerance) {
    SCOPED_TRACE(folder.filename().string());
    const frontend::Model model = load_case(containers(folder).at(0));
    runtime::Executor executor(
        device_, model.lower,
        {.target = devices::retarget(device_->target(), GetParam().target), .poison = true});
    size_t launches = 0;
    const auto run = [&](const std::vector<Tensor>& inputs) {
      launches = executor.prepare(inputs).kernels.size();
      return executor.run(inputs);
    };
    EXPECT_NO_THROW(expect_answers(model, run, folder, tolerance));
    return launches;
  }

  bool has_cpu_schedules() const { return ir::find_family(GetParam().target).cpu; }

  std::shared_ptr<devices::Device> device_;
};

TEST_P(KerasOnDevice, RunsASmallSet) {
  for (const char* name : {"sequential", "long_sequence", "stateful"}) check(keras_3_case(name), 1e-4);
}

TEST_P(KerasOnDevice, RunsPublishedModels) {
  const char* models = std::getenv("GINGHAM_TEST_MODELS");
  if (!models) GTEST_SKIP() << "GINGHAM_TEST_MODELS is not set";
  for (const char* name : {"emotion", "cifar-resnet", "magika-keras"}) check(fs::path(models) / name, 1e-4);
}

/// tests/full/keras.sh makes the applications, and runs these.
class KerasFull : public KerasOnDevice {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("GINGHAM_KERAS_APPLICATIONS");
    if (!folder) GTEST_SKIP() << "slow: tools/test.sh --full runs it";
    applications_ = folder;
    KerasOnDevice::SetUp();
  }

  fs::path applications_;
};

TEST_P(KerasFull, RunsEveryCase) {
  for (const std::string& name : keras_case_names()) {
    SCOPED_TRACE(name);
    check(keras_case(name), tolerance_of(name));
  }
}

/// An untrained network amplifies rounding, hence the tolerance.
TEST_P(KerasFull, RunsEveryApplication) {
  ASSERT_FALSE(fs::is_empty(applications_));
  for (const fs::path& folder : fs::directory_iterator(applications_)) {
    const size_t launches = check(folder, 5e-3);
    if (folder.filename() == "ResNet50" && has_cpu_schedules()) {
      EXPECT_LE(launches, 60);
    }
  }
}

const auto kPlatforms =
    ::testing::Values(Platform{"opencl:0", "cpu-avx2"}, Platform{"opencl:0", "nvidia-ampere"},
                      Platform{"vulkan:0", "cpu-avx2"}, Platform{"vulkan:0", "amd-rdna2"});

std::string platform_name(const ::testing::TestParamInfo<Platform>& test) {
  return identifier(std::string(split(test.param.device, ':')[0]) + "_" + test.param.target);
}

INSTANTIATE_TEST_SUITE_P(Devices, KerasOnDevice, kPlatforms, platform_name);
INSTANTIATE_TEST_SUITE_P(Devices, KerasFull, kPlatforms, platform_name);

}  // namespace
}  // namespace gingham::testing
