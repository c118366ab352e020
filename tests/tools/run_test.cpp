#include "command.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using gingham::testing::relative_error;

const std::string kData = GINGHAM_SOURCE_DIR "/tests/api/data/";
const std::string kPair = kData + "pair.onnx";

TEST_F(CommandTest, ClassifiesTheBundledPicture) {
  const ProcessResult result = gingham({"run", kModel, "-i", kPicture, "--labels", kLabels});
  EXPECT_THAT(std::string(split(result.out, '\n').at(0)), EndsWith("  Sneaker"));
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("preprocessing: 8bit"), ContainsRegex("[0-9] ms on (opencl|vulkan):[0-9]")));
}

TEST_F(CommandTest, GivesKerasAnswerOnBothApisWithoutValidationMessages) {
  const ScopedVariable validate("GINGHAM_VALIDATE", "1");
  const Tensor want = read_tensor(GINGHAM_SOURCE_DIR "/examples/fashion/sneaker-scores.npy");
  const std::string model = scratch.write("un modèle.H5", content(kModel)),
                    picture = scratch.write("a=b é.JPG", content(kPicture));
  for (const Words& options : {Words{"--device", "opencl"},
                               {"--device", "vulkan"},
                               {"--device", "vulkan:0", "--target", "cpu-avx2"}}) {
    Words words{"run", model, "-i", picture, "-o", path("out.NPY"), "-q"};
    words.insert(words.end(), options.begin(), options.end());
    const ProcessResult result = gingham(words);
    EXPECT_EQ(result.out + result.err, "");
    EXPECT_LT(relative_error(read_tensor(path("out.NPY")), want), 1e-4);
  }
}

TEST_F(CommandTest, BindsInputsByOrderAndByName) {
  const Tensor a({1, 3}, std::vector{5.5, 6.0, 7.0}), b({3}, std::vector{1, 2, 4});
  write_tensor(path("a.npy"), a);
  write_tensor(path("b.npy"), b);
  write_tensors(path("both.npz"), {{"b", b}, {"a", a}});
  write_tensors(path("a.npz"), {{"a", a}});
  write_tensors(path("numbered.npz"), {{"arr_0", a}, {"arr_1", b}});
  for (const Words& inputs : {Words{path("a.npy"), path("b.npy")},
                              {path("b.npy"), "-i", "a=" + path("a.npy")},
                              {path("b.npy"), path("a.npz")},
                              {"a=" + path("both.npz"), path("b.npy")},
                              {path("both.npz")},
                              {path("numbered.npz")}}) {
    Words words{"run", kPair, "--device", "opencl", "-o", path("out.npz"), "-i"};
    words.insert(words.end(), inputs.begin(), inputs.end());
    gingham(words);
    const std::vector<NamedTensor> outputs = read_tensors(path("out.npz"));
    ASSERT_THAT(outputs,
                ElementsAre(Field(&NamedTensor::name, "a/minus:b"), Field(&NamedTensor::name, "=whole")));
    EXPECT_THAT(outputs[0].tensor.values<float>(), ElementsAre(4.5, 4, 3));
    EXPECT_THAT(outputs[1].tensor.values<int32_t>(), ElementsAre(5, 6, 7));
  }
  EXPECT_EQ(gingham({"run", kPair, "--device", "opencl", "-i", path("both.npz")}).out,
            "a/minus:b: float32 1x3\n  4.5 4 3\n=whole: int32 1x3\n  5 6 7\n");
}

TEST_F(CommandTest, ShapeAndSeedDecideMadeUpInputs) {
  const auto operations = [](const std::string& rows) {
    const Json plan = Json::parse(gingham({"inspect", kModel, "--device", "opencl", "--json", "--shape",
                                           "picture=" + rows + "x28x28x1"})
                                      .out);
    return plan["kernels"].back()["operations"].get<int64_t>();
  };
  EXPECT_EQ(operations("3"), 3 * operations("1"));
  const auto checks = [](const std::string& seed) {
    return gingham({"verify", kModel, "--device", "opencl", "--json", "--seed", seed}).out;
  };
  const std::string first = checks("1");
  EXPECT_EQ(checks("1"), first);
  EXPECT_NE(checks("2"), first);
}

TEST_F(CommandTest, ABadFileGetsOneMessageAndLosesNothing) {
  const std::string old = scratch.write("old.npz", "earlier results");
  const std::string cut = scratch.write("cut.keras", content(kModel).substr(0, 100'000));
  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{path("absent.onnx"), "-i", kPicture}, "absent.onnx: cannot open: No such file"},
           {{cut, "-i", kPicture}, "cut.keras: "},
           {{kModel}, "input 'picture' (float32 ?x28x28x1) is missing"},
           {{kModel, "-i", path("absent.png")}, "absent.png: cannot open"},
           {{kModel, "-i", kData + "clean.npy"},
            "clean.npy: input 'picture' expects the shape ?x28x28x1, but got 2x3x4"},
           {{kModel, "-i", kData + "text.npy"}, "holds text"},
           {{kModel, "-i", kPicture, kPicture}, "one input too many"},
           {{kModel, "-i", "photo=" + kPicture}, "no input 'photo'; the inputs are 'picture'"},
           {{kModel, "-i", kPicture, "--shape", "1x9x9x1"}, "but got 1x9x9x1"},
           {{kPair, "-i", kData + "compressed.npz"}, "no input is called 'x'"},
       }) {
    Words all{"run"};
    all.insert(all.end(), words.begin(), words.end());
    all.insert(all.end(), {"-q", "-o", old});
    const ProcessResult result = gingham(all, 1);
    EXPECT_THAT(result.err, AllOf(StartsWith("gingham: "), HasSubstr(cause)));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1);
    EXPECT_EQ(result.out, "");
  }
  EXPECT_EQ(content(old), "earlier results");
  EXPECT_THAT(gingham({"run", kModel, "-i", kPicture, "--labels", scratch.write("few.txt", "a\nb\n")}, 1).err,
              HasSubstr("there are 2 labels"));
}

TEST_F(CommandTest, WrongUsageIsStatus2) {
  const std::string picture = scratch.write("in.png", content(kPicture));
  for (const Words& words : {Words{},
                             {"walk"},
                             {"run"},
                             {"run", kModel, "--fast"},
                             {"run", kModel, "--target", "tpu"},
                             {"run", kModel, "-i", picture, "-o", path("out.txt")},
                             {"run", kModel, "-i", picture, "-o", picture},
                             {"bench", kModel, "--runs", "0"},
                             {"bench", kModel, "--shape", "big"},
                             {"setup"}}) {
    EXPECT_NE(gingham(words, 2).err, "");
  }
  for (const std::string command : {"devices", "setup", "inspect", "compile", "run", "bench", "verify"}) {
    EXPECT_THAT(gingham({command, "--help"}).out, HasSubstr("Example:\n  gingham " + command));
  }
}

TEST_F(CommandTest, AFolderGetsARowForEachPictureGoodOrBad) {
  scratch.write("in/=a \"1\".png", content(kPicture));
  scratch.write("in/b.png", content(kPicture).substr(0, 100));
  scratch.write("in/deeper/c.PNG", content(kPicture));
  scratch.write("in/notes.txt", "not a picture");
  std::filesystem::create_directory_symlink(".", path("in/again"));
  std::filesystem::create_symlink("circle", path("in/circle"));
  const Words words{"run", kModel, "--device", "opencl", "--labels", kLabels, "-i", path("in")};
  const ProcessResult result = gingham(words, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr("1 of 3 pictures failed"), HasSubstr("again is left out")));
  EXPECT_THAT(
      split(result.out, '\n'),
      ElementsAre("file,class,label,score,values,error", StartsWith(R"("'=a ""1"".png",7,"Sneaker",0.9)"),
                  AllOf(StartsWith("\"b.png\",,,,,"), HasSubstr("cut short")),
                  StartsWith("\"deeper/c.PNG\",7,"), ""));
  std::filesystem::remove(path("in/b.png"));
  // Without labels, the output may be any vector.
  EXPECT_THAT(gingham({"run", kModel, "--device", "opencl", "-i", "picture=" + path("in")}).out,
              ContainsRegex(R"(c.PNG",7,,0.9[0-9]*,([-+.e0-9]+ ){9}[-+.e0-9]+,)"));
  gingham({"run", kModel, "--device", "opencl", "-i", path("in"), "-o", path("rows.jsonl")});
  const Json first = Json::parse(read_line(path("rows.jsonl")).value());
  EXPECT_EQ(first["file"], "=a \"1\".png");
  EXPECT_EQ(first["outputs"][0]["values"][7], first["score"]);
}

TEST_F(CommandTest, InspectAndBenchAgreeOnThePlan) {
  const Json model = Json::parse(gingham({"inspect", kModel, "--device", "opencl", "--json"}).out);
  EXPECT_EQ(model["inputs"][0]["shape"], Json({-1, 28, 28, 1}));
  EXPECT_EQ(model["parameters"], 43834);
  const Json bench =
      Json::parse(gingham({"bench", kModel, "--device", "opencl", "--json", "--runs", "3"}).out);
  EXPECT_EQ(bench["runs"], 3);
  EXPECT_GT(bench["median_ms"], 0);
  EXPECT_GE(bench["compile_ms"], 0);
  EXPECT_EQ(bench["kernels"], model["kernels"].size());
  EXPECT_GE(bench["peak_device_bytes"], model["weight_bytes"]);
  for (const Json& kernel : bench["kernel_times"]) {
    const double arithmetic = kernel["operations"].get<double>() / bench["peak_gflops"].get<double>(),
                 memory = kernel["bytes_moved"].get<double>() / bench["peak_gb_per_second"].get<double>();
    EXPECT_NEAR(kernel["roofline"], std::max(arithmetic, memory) / 1e6 / kernel["ms"].get<double>(), 1e-9);
    EXPECT_EQ(kernel["bound"], arithmetic >= memory ? "arithmetic" : "memory");
  }
  EXPECT_THAT(gingham({"bench", kModel, "--device", "vulkan", "--runs", "1"}).out,
              AllOf(ContainsRegex("Peaks +[1-9][0-9]* GFLOP/s"), HasSubstr("Roofline")));
  EXPECT_THAT(gingham({"inspect", kModel, "--device", "opencl"}).out,
              AllOf(ContainsRegex("conv_2 +Conv2D +4608"), HasSubstr("predicted peak memory")));
}

TEST_F(CommandTest, NamesStayTextInTheGraphAndTheTrace) {
  gingham({"inspect", kPair, "--device", "opencl", "--graph", path("graph.svg")});
  EXPECT_THAT(content(path("graph.svg")), HasSubstr(R"(&quot;&lt;b&gt;&amp;\ */)"));
  gingham({"bench", kPair, "--device", "opencl", "--runs", "1", "--trace", path("trace.json")});
  const Json event = Json::parse(content(path("trace.json")))["traceEvents"][0];
  EXPECT_THAT(event["name"], HasSubstr("\"<b>&\\\n*/"));
  EXPECT_GT(event["dur"], 0);
}

TEST_F(CommandTest, EmitsCompleteKernels) {
  gingham({"compile", kModel, "--target", "amd-rdna2", "--device", "vulkan", "--emit", path("glsl")});
  gingham({"compile", kModel, "--device", "opencl", "--emit", path("new/cl")});
  int shaders = 0, kernels = 0;
  for (const std::filesystem::path& file : list_folder(path("glsl"))) {
    if (file.extension() != ".comp") continue;
    ++shaders;
    EXPECT_EQ(run_process({"glslangValidator", "--target-env", "vulkan1.1", "-o", path("out.spv"), file}, 30)
                  .status,
              0)
        << file;
  }
  for (const std::filesystem::path& file : list_folder(path("new/cl"))) {
    kernels += file.extension() == ".cl" && content(file).find("gingham_kernel") != std::string::npos;
  }
  EXPECT_GE(shaders, 4);
  EXPECT_GE(kernels, 4);
}

}  // namespace
}  // namespace gingham
