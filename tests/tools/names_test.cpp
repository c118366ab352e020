#include "../onnx/writer.h"
#include "command.h"

namespace gingham {
namespace {

using namespace gingham::testing;

/// With quotes, slashes, line ends, marks of comments and markup, a terminal's escapes and bytes that are not
/// UTF-8.
const std::string kName = "=MARK\"'/../\\\r\n#error */ // <script>&\x1b[2J\xc2\x9b\xff\xef\xbf\xbf é";

class Names : public CommandTest {
 protected:
  /// The second node's name is cut inside a character where it is drawn.
  const std::string model = scratch.write(
      "model.onnx",
      model_bytes(input(kName + "in") + field(2, kName) +
                  field(1, field(1, kName + "in") + field(2, "t") + field(3, kName) + field(4, "Neg")) +
                  field(1, field(1, "t") + field(2, kName) + field(3, std::string(199, 'x') + "é") +
                               field(4, "Softmax")) +
                  field(12, field(1, kName))));
};

TEST_F(Names, ReachNoKernelAndNoFileName) {
  for (const std::string api : {"opencl", "vulkan"}) {
    gingham({"compile", model, "--shape", "1x3", "--target", "generic-gpu", "--device", api, "--emit",
             path(api)});
    int kernels = 0;
    for (const std::filesystem::path& file : list_folder(path(api))) {
      const bool kernel = file.extension() == ".cl" || file.extension() == ".comp";
      kernels += kernel;
      EXPECT_THAT(file.filename().string(), MatchesRegex("[-a-z0-9_]+\\.[a-z]+"));
      EXPECT_THAT(content(file), Not(HasSubstr(kernel ? "MARK" : "\n#error"))) << file;
    }
    EXPECT_GT(kernels, 0);
  }
}

TEST_F(Names, StayTextOnTheTerminalAndInSvgJsonAndNpz) {
  const std::string shown = "=MARK\"'/../\\  #error */ // <script>& [2J  ?    é";
  const Words inspect{"inspect", model, "--shape", "1x3", "--device", "opencl"};
  EXPECT_THAT(gingham(inspect).out,
              AllOf(HasSubstr(shown), Not(HasSubstr("\x1b")), Not(HasSubstr("\n#error"))));

  Words drawing = inspect;
  drawing.insert(drawing.end(), {"--json", "--graph", path("graph.SVG")});
  EXPECT_THAT(Json::parse(gingham(drawing).out)["layers"][0]["name"],
              StartsWith(kName.substr(0, kName.find('\xff'))));
  EXPECT_THAT(content(path("graph.SVG")), AllOf(HasSubstr("&lt;script&gt;&amp;"), HasSubstr("é"),
                                                HasSubstr("xx?"), Not(HasSubstr("\xef\xbf\xbf"))));

  write_tensor(path("in.npy"), floats({1, 2}));
  gingham({"run", model, "--device", "opencl", "-i", path("in.npy"), "-o", path("out.NPZ")});
  EXPECT_EQ(read_tensors(path("out.NPZ")).at(0).name, shown);
}

TEST_F(Names, OfLabelsAreNoFormulasInCsv) {
  scratch.write("in/a.png", content(kPicture));
  std::string labels = "\xef\xbb\xbf";
  for (int i = 0; i < 10; ++i) labels += "=SUM(\"A\",1)\r\n";
  gingham({"run", kModel, "--device", "opencl", "-i", path("in"), "--labels", scratch.write("labels", labels),
           "-o", path("rows.CSV")});
  EXPECT_THAT(content(path("rows.CSV")), HasSubstr(R"csv("a.png",7,"'=SUM(""A"",1)",0.9)csv"));
}

}  // namespace
}  // namespace gingham
