#include "command.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

namespace fs = std::filesystem;
using gingham::testing::relative_error;

const std::string kData = GINGHAM_SOURCE_DIR "/tests/api/data/";

class Pictures : public CommandTest {
 protected:
  /// With a model that passes on what is not negative.
  static ProcessResult run(Words words, int status = 0) {
    words.insert(words.begin(), {"run", kData + "same-picture.onnx", "--device", "vulkan"});
    return gingham(words, status);
  }

  static Tensor pixels(const std::string& file, int64_t channels = 3) {
    return read_picture(file, {"x", DType::Float32, Shape{-1, -1, -1, channels}});
  }

  const std::string colour = kData + "colour.png";
};

TEST_F(Pictures, NeedAPresetUnlessTheModelShowsOne) {
  EXPECT_THAT(run({"-i", colour}, 1).err,
              AllOf(HasSubstr("raw, unit, tf, caffe, torch"), HasSubstr("--preprocess")));
  // No result of this command depends on the scale.
  gingham({"inspect", kData + "same-picture.onnx", "--device", "vulkan", "-i", colour});
}

TEST_F(Pictures, AreWrittenAsPngOrJpeg) {
  run({"-i", colour, "--preprocess", "unit", "-o", path("out.png")});
  EXPECT_EQ(relative_error(pixels(path("out.png")), pixels(colour)), 0);
  run({"-i", colour, "--preprocess", "raw", "-o", path("out.jpeg")});
  EXPECT_THAT(content(path("out.jpeg")), StartsWith("\xff\xd8"));
  EXPECT_LT(relative_error(pixels(path("out.jpeg")), pixels(colour)), 0.01);
}

TEST_F(Pictures, HaveOneScaleWhateverTheirValues) {
  write_tensor(path("x.npy"), Tensor({1, 3, 1, 2}, std::vector{1.6F, 0.2F, 1.6F, 0.2F, 1.6F, 0.2F}));
  const auto written = [&](Words words) {
    words.insert(words.end(), {"-i", path("x.npy"), "-o", path("out.png")});
    run(words);
    const Tensor grey = pixels(path("out.png"), 1);
    return std::pair(grey.integer(0), grey.integer(1));
  };
  EXPECT_THAT(written({}), Pair(255, 51));
  EXPECT_THAT(written({"--output-range", "-1,1"}), Pair(255, 153));
  EXPECT_THAT(written({"--output-range", "raw"}), Pair(2, 0));
  for (const char* range : {"1,1", "0", "0,1,2", "nan,1", "dark"})
    run({"-i", path("x.npy"), "-o", path("out.png"), "--output-range", range}, 2);
  run({"-i", path("x.npy"), "-o", path("out.npy"), "--output-range", "0,1"}, 2);
}

TEST_F(Pictures, AFolderGivesAFolder) {
  scratch.write("in/a.png", content(colour));
  scratch.write("in/a.jpg", content(kData + "colour-progressive.jpg"));
  scratch.write("in/bad.png", "not a picture");
  scratch.write("in/deeper/b.jpg", content(kData + "colour-exif-6.jpg"));
  EXPECT_THAT(run({"-i", path("in"), "--preprocess", "unit", "-o", path("out/")}, 1).err,
              HasSubstr("1 of 4 pictures failed"));
  EXPECT_THAT(list_folder(path("out")),
              ElementsAre(path("out/a.jpg.png"), path("out/a.png"), path("out/deeper")));
  EXPECT_EQ(relative_error(pixels(path("out/a.png")), pixels(colour)), 0);
  EXPECT_EQ(relative_error(pixels(path("out/deeper/b.png")), pixels(path("in/deeper/b.jpg"))), 0);
  run({"-i", path("in/deeper"), "--preprocess", "unit", "-o", path("small"), "--format", "jpg"});
  EXPECT_THAT(content(path("small/b.jpg")), StartsWith("\xff\xd8"));
}

TEST_F(Pictures, AFolderNeverLosesAnInput) {
  scratch.write("in/a.png", content(colour));
  scratch.write("in/below/a.png", content(kPicture));
  fs::create_directory(path("links"));
  fs::create_symlink(path("in/a.png"), path("links/a.png"));
  for (const char* output : {"in", "in/below/", "in/../in/", "links"})
    run({"-i", path("in"), "--preprocess", "unit", "-o", path(output)}, 2);
  EXPECT_EQ(content(path("in/a.png")), content(colour));
  EXPECT_EQ(content(path("in/below/a.png")), content(kPicture));
}

}  // namespace
}  // namespace gingham
