#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "frontend/model.h"
#include "io/gingham_container.h"
#include "support/text.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using namespace ::testing;
using gingham::testing::random_tensor;
using gingham::testing::relative_error;
using gingham::testing::ScopedVariable;
using gingham::testing::ScratchFolder;

const std::filesystem::path kData = GINGHAM_SOURCE_DIR "/tests/api/data";

/// With a free length, a state, a shared layer, an inner network and a Tile function.
Model example_network() {
  using namespace layers;
  const Model window = tile::parse(
      "function (X[N, L, C], W[C]) -> (Y) { M[n, l, c : N, L, C] = >(X[n, l + i, c]), i < 2; Y = M * W; }");
  const Layer shared = Dense({.units = 4, .activation = layers::tanh});
  const Symbol steps = Input({-1, 3}, {.batch_size = 1, .name = "steps"});
  const Symbol inner =
      Sequential(Input({-1, 3}), Conv1D({.filters = 4, .kernel = 2}), Custom(window, {{{4}}}))(steps);
  return Functional(steps, LSTM({.units = 2, .stateful = true, .name = "memory"})(shared(shared(inner))));
}

Tensor ramp(int64_t length) {
  Tensor tensor(DType::Float32, {1, length, 3});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, static_cast<double>(i % 7) - 3);
  return tensor;
}

std::string content(const std::filesystem::path& path) { return std::string(as_text(map_file(path).bytes)); }

std::string error_of(std::string_view bytes) {
  try {
    load_from_memory(std::as_bytes(std::span(bytes)));
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(GinghamFile, KeepsNamesFreeSizesAndStateOnEitherApi) {
  const ScratchFolder folder;
  const Model original = example_network();
  original.save(folder.path() / "any name");
  const Model loaded = load(folder.path() / "any name");
  EXPECT_EQ(loaded.info().inputs[0].name, "steps");
  EXPECT_EQ(loaded.info().inputs[0].shape, (Shape{1, -1, 3}));
  EXPECT_EQ(loaded.info().outputs[0].name, "memory");
  EXPECT_EQ(loaded.info().layers.size(), original.info().layers.size());
  const Session before(original, {.device = "opencl"}), after(loaded, {.device = "vulkan"});
  for (const int64_t length : {5, 5, 9})
    EXPECT_LT(relative_error(after.run({ramp(length)})[0], before.run({ramp(length)})[0]), 1e-5);
}

TEST(GinghamFile, IsSavedOverItselfUnchanged) {
  const ScratchFolder folder;
  const auto path = folder.path() / "model.gingham";
  example_network().save(path);
  const std::string first = content(path);
  load(path).save(path);
  EXPECT_EQ(content(path), first);
  EXPECT_EQ(list_folder(folder.path()).size(), 1);
}

TEST(GinghamFile, Format1Opens) {
  const Model network = load(kData / "format-1/layers.gingham");
  EXPECT_EQ(network.info().outputs[0].name, "memory");
  const Session session(network);
  EXPECT_LT(relative_error(session.run({ramp(5)})[0], Tensor({1, 2}, std::vector{-0.1072984F, 0.05906237F})),
            1e-4);
  EXPECT_LT(relative_error(session.run({ramp(5)})[0], Tensor({1, 2}, std::vector{-0.1153742F, 0.07013635F})),
            1e-4);

  // One byte on, so that nothing in it is aligned.
  const std::string shifted = " " + content(kData / "format-1/onnx.gingham");
  const Model pair = load_from_memory(std::as_bytes(std::span(shifted)).subspan(1));
  const std::vector inputs{random_tensor({4, 3}, 1), random_tensor({4, 3}, 2)};
  const std::vector<Tensor> got = Session(pair).run(inputs),
                            want = Session(load(kData / "pair.onnx")).run(inputs);
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i) EXPECT_EQ(relative_error(got[i], want[i]), 0);
}

TEST(GinghamFile, AnyChangedByteAndAnyCutIsNoticed) {
  const std::string whole = content(kData / "format-1/layers.gingham");
  constexpr size_t kMagic = 8;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ 1 << at % 8);
    ASSERT_THAT(error_of(changed), HasSubstr(at < kMagic ? "not a" : "damaged")) << at;
    ASSERT_THAT(error_of(whole.substr(0, at)), HasSubstr(at < 2 ? "not a" : "cut short")) << at;
  }
  EXPECT_THAT(error_of(whole + '\0'), HasSubstr("damaged"));
}

TEST(GinghamFile, ANewerFormatSaysSo) {
  std::string newer = content(kData / "format-1/onnx.gingham");
  newer[8] = 2;
  newer[12] = ~2;
  EXPECT_THAT(error_of(newer), HasSubstr("format 2, which needs a newer Gingham"));
}

TEST(GinghamFile, AMalformedRecordUnderAGoodChecksumIsAnError) {
  const ScratchFolder folder;
  std::vector<io::Section> sections = io::read_sections(map_file(kData / "format-1/layers.gingham"));
  const std::string record(as_text(sections[0].content.bytes));
  int refused = 0;
  for (size_t at = 0; at < record.size(); at += 53) {
    std::string changed = record;
    ++changed[at];
    sections[0].content = io::share(changed);
    io::write_sections(folder.path() / "model", sections);
    refused += error_of(content(folder.path() / "model")) == "no error" ? 0 : 1;
  }
  EXPECT_GT(refused, record.size() / 53 / 2);
}

TEST(GinghamFile, AnInputWithoutATypeIsAnError) {
  const ScratchFolder folder;
  std::vector<io::Section> sections = io::read_sections(map_file(kData / "format-1/layers.gingham"));
  std::string record(as_text(sections[0].content.bytes));
  record[record.rfind("dtype")] = 'D';
  sections[0].content = io::share(record);
  io::write_sections(folder.path() / "model", sections);
  EXPECT_THAT(error_of(content(folder.path() / "model")), HasSubstr("'steps' does not hold numbers"));
}

/// By the family that the kernels are made for.
class Tuning : public TestWithParam<const char*> {
 protected:
  Session open(const Model& of) const { return {of, {device}, {.target = GetParam()}}; }

  const Device device{DeviceOptions{.device = "opencl"}};
  const ScratchFolder folder;
  const ScopedVariable cache{"XDG_CACHE_HOME", folder.path() / "cache"};
  const Model model = layers::Sequential(layers::Input({48}), layers::Dense({.units = 96}));
  const std::vector<Tensor> inputs{random_tensor({40, 48}, 1)};
};

TEST_P(Tuning, WinnersReachLaterSessionsThroughTheCacheAndTheFile) {
  const Session session = open(model);
  const Tensor want = session.run(inputs)[0];
  const TuneReport report = session.tune(inputs, {.seconds = 1e-3});
  EXPECT_GT(report.candidates, 1);
  EXPECT_EQ(report.tried, 1);
  EXPECT_GT(report.seconds_before, 0);
  EXPECT_LT(relative_error(session.run(inputs)[0], want), 1e-6);

  const std::string winner = session.prepare(inputs).kernels.at(0).schedule;
  session.save(folder.path() / "tuned");
  EXPECT_THAT(load(folder.path() / "tuned").definition().tuned, HasSubstr(winner));
  open(model).save(folder.path() / "later");
  EXPECT_EQ(content(folder.path() / "later"), content(folder.path() / "tuned"));
}

TEST_P(Tuning, StopsWhenAsked) {
  EXPECT_EQ(open(model).tune(inputs, {.progress = [](const TuneReport&) { return false; }}).tried, 0);
}

TEST_P(Tuning, AScheduleInAFileIsUsedOnlyIfItIsACandidate) {
  // The log names each candidate that is timed.
  const Session session = open(model);
  const std::string usual = session.prepare(inputs).kernels.at(0).schedule;
  std::string other;
  set_log_level(LogLevel::Debug);
  set_log_callback([&](LogLevel, std::string_view text) {
    if (text.ends_with("ms of " + usual)) other = text.substr(0, text.find(" takes"));
  });
  session.tune(inputs, {.seconds = 1e-3});
  set_log_callback({});
  set_log_level(LogLevel::Notice);
  session.save(folder.path() / "tuned");
  frontend::Model definition = load(folder.path() / "tuned").definition();
  const std::string key = definition.tuned.substr(0, definition.tuned.find(' ') + 1);

  const ScopedVariable empty_cache{"XDG_CACHE_HOME", folder.path() / "other"};
  for (const auto& [stored, used] : {std::pair{other, other}, {"[threads 99999]", usual}}) {
    definition.tuned = "a line of another build\n" + key + stored + "\n";
    Model(std::make_shared<frontend::Model>(definition), "").save(folder.path() / "edited");
    EXPECT_EQ(open(load(folder.path() / "edited")).prepare(inputs).kernels.at(0).schedule, used);
  }
}

INSTANTIATE_TEST_SUITE_P(Families, Tuning, Values("cpu-avx2", "generic-gpu"));

}  // namespace
}  // namespace gingham
