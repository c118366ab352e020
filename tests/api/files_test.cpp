#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "support/os/files.h"
#include "support/text.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using namespace ::testing;
using namespace std::string_literals;
using gingham::testing::random_tensor;
using gingham::testing::relative_error;

const std::filesystem::path kData = GINGHAM_SOURCE_DIR "/tests/api/data";

std::string content(const std::filesystem::path& path) { return std::string(as_text(map_file(path).bytes)); }

Tensor picture(const std::filesystem::path& name, Shape shape = {-1, -1, -1, 3},
               Preprocess preset = Preprocess::Raw, DType dtype = DType::Float32) {
  return read_picture(kData / name, {"x", dtype, std::move(shape)}, preset);
}

class FilesTest : public Test {
 protected:
  gingham::testing::ScratchFolder scratch;
};

TEST_F(FilesTest, ArraysReadAlikeHoweverNumPySavedThem) {
  for (const char* name : {"clean.npy", "fortran-big-endian.npy", "version-3.npy", "compressed.npz"}) {
    const Tensor tensor = read_tensor(kData / name);
    ASSERT_EQ(tensor.shape(), (Shape{2, 3, 4})) << name;
    for (int i = 0; i < 24; ++i) EXPECT_EQ(tensor.real(i), i) << name;
  }
  EXPECT_THAT([] { read_tensor(kData / "text.npy"); },
              ThrowsMessage<Error>(HasSubstr("text.npy: the array holds text")));
}

TEST_F(FilesTest, WritesTheBytesThatNumPyDoes) {
  write_tensor(scratch.path() / "a.npy", read_tensor(kData / "clean.npy"));
  EXPECT_EQ(content(scratch.path() / "a.npy"), content(kData / "clean.npy"));
}

TEST_F(FilesTest, ArchivesKeepOrderNamesAndTypes) {
  const std::vector<NamedTensor> tensors{{"z/é:0", random_tensor({}, 1)},
                                         {"a", random_tensor({5}, 2, DType::Int64)},
                                         {"a", random_tensor({0, 2}, 3, DType::Bool)},
                                         {"b", random_tensor({3}, 4, DType::BFloat16)}};
  write_tensors(scratch.path() / "out.npz", tensors);
  std::vector<std::string> seen;
  for (const auto& [key, tensor] : read_tensors(scratch.path() / "out.npz")) {
    EXPECT_EQ(relative_error(tensor, tensors[seen.size()].tensor), 0);
    seen.push_back(key + " " + std::string(name(tensor.dtype())));
  }
  EXPECT_THAT(seen, ElementsAre("z/é:0 float32", "a int64", "a_1 bool", "b float32"));
}

TEST_F(FilesTest, EveryCutOfAFileIsNoticed) {
  for (const char* name :
       {"clean.npy", "compressed.npz", "colour.png", "colour-progressive.jpg", "colour-exif-6.jpg"}) {
    const std::string whole = content(kData / name);
    // A PNG ends with the checksum of an empty chunk, which holds nothing of the picture.
    for (size_t length = 0; length + 8 < whole.size(); length += 7) {
      const auto path = scratch.write("cut", whole.substr(0, length));
      EXPECT_THROW(name[2] == 'l' ? picture(path) : read_tensor(path), Error) << name << " at " << length;
    }
  }
}

TEST_F(FilesTest, AChangedByteInAnArchiveIsNoticed) {
  write_tensors(scratch.path() / "out.npz", {{"x", random_tensor({1000}, 1)}});
  std::string bytes = content(scratch.path() / "out.npz");
  bytes[2000] ^= 1;
  EXPECT_THAT([&] { read_tensor(scratch.write("out.npz", bytes)); },
              ThrowsMessage<Error>(HasSubstr("damaged")));
}

TEST_F(FilesTest, AChangedByteInAPngIsNoticed) {
  const std::string whole = content(kData / "colour.png");
  constexpr size_t kLastChunk = 12;
  for (size_t at = 0; at < whole.size() - kLastChunk; ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    EXPECT_THROW(picture(scratch.write("changed.png", changed)), Error) << at;
  }
}

TEST_F(FilesTest, PicturesReadAlikeHoweverTheyWereSaved) {
  const Tensor clean = picture("colour.png");
  EXPECT_EQ(clean.shape(), (Shape{1, 16, 24, 3}));
  EXPECT_THAT(clean.values<float>().first(3), ElementsAre(200, 30, 10));
  EXPECT_EQ(relative_error(picture("colour-alpha.png"), clean), 0);
  EXPECT_EQ(relative_error(picture("colour-palette.png"), clean), 0);
  EXPECT_LT(relative_error(picture("colour-progressive.jpg"), clean), 0.01);
  for (int turn = 2; turn <= 8; ++turn) {
    EXPECT_LT(relative_error(picture("colour-exif-" + std::to_string(turn) + ".jpg"), clean), 0.01) << turn;
  }
  EXPECT_EQ(relative_error(picture("colour-exif-6.png"), clean), 0);
  const std::string commented = content(kData / "colour-exif-6.jpg").insert(2, "\xff\xfe\0\4hi"s);
  EXPECT_LT(relative_error(picture(scratch.write("commented.jpg", commented)), clean), 0.01);
  for (const int channels : {1, 3}) {
    const Shape shape{1, 16, 24, channels};
    EXPECT_EQ(
        relative_error(picture("grey-16-bit.png", shape, Preprocess::EightBit), picture("grey.png", shape)),
        0);
    EXPECT_EQ(relative_error(picture("grey-as-colour.png", shape), picture("grey.png", shape)), 0);
  }
  EXPECT_LT(relative_error(picture("colour.png", {1, 16, 24, 1}), picture("grey.png", {1, 16, 24, 1})),
            0.005);
}

TEST_F(FilesTest, PicturesAreFittedToTheInput) {
  EXPECT_LT(relative_error(picture("grey.png", {5, 7}), read_tensor(kData / "grey-shrunk.npy")), 1e-4);
  const Tensor planes = picture("colour.png", {-1, 3, -1, -1}, Preprocess::Raw, DType::UInt8);
  EXPECT_EQ(planes.shape(), (Shape{1, 3, 16, 24}));
  EXPECT_EQ(planes.values<uint8_t>()[16 * 24], 30);
  EXPECT_EQ(picture("colour.png", {-1, 28, 28}).shape(), (Shape{1, 28, 28}));
  EXPECT_EQ(picture("colour.png", {-1, -1, 3}).shape(), (Shape{16, 24, 3}));
  EXPECT_EQ(picture("colour.png", {-1, 784}).shape(), (Shape{1, 784}));
  EXPECT_THAT([] { picture("colour.png", {-1, 10}); }, ThrowsMessage<Error>(HasSubstr("has the shape ?x10")));
  EXPECT_THROW(picture("colour.png", {1, 8, 8, 1}, Preprocess::Caffe), Error);
  EXPECT_THROW(picture("colour.png", {1, 8, 8, 3}, Preprocess::Unit, DType::UInt8), Error);
}

TEST_F(FilesTest, PresetsFollowKeras) {
  for (const auto& [preset, want] : {std::pair{"unit", std::vector{0.784314f, 0.117647f, 0.039216f}},
                                     {"tf", {0.568627f, -0.764706f, -0.921569f}},
                                     {"caffe", {-93.939f, -86.779f, 76.32f}},
                                     {"torch", {1.307047f, -1.510504f, -1.630153f}}}) {
    const Tensor tensor = picture("colour.png", {1, 16, 24, 3}, parse_preprocess(preset));
    EXPECT_THAT(tensor.values<float>().first(3), Pointwise(FloatNear(1e-5), want)) << preset;
  }
}

TEST_F(FilesTest, APictureIsWrittenByUndoingAnyPreset) {
  for (const std::string& name : preprocess_names()) {
    const Preprocess preset = parse_preprocess(name);
    const Tensor tensor = picture("colour.png", {1, 3, 16, 24}, preset);
    write_picture(scratch.path() / "out.png", tensor, preset);
    EXPECT_EQ(relative_error(picture(scratch.path() / "out.png", {-1, -1, 3}, Preprocess::EightBit),
                             picture("colour.png", {-1, -1, 3})),
              0)
        << name;
    write_picture(scratch.path() / "out.JPG", tensor, preset);
    EXPECT_THAT(content(scratch.path() / "out.JPG"), StartsWith("\xff\xd8"));
    EXPECT_LT(relative_error(picture(scratch.path() / "out.JPG"), picture("colour.png")), 0.01) << name;
  }
  EXPECT_THROW(write_picture(scratch.path() / "out.png", random_tensor({2, 8, 8, 3}, 1)), Error);
  EXPECT_THROW(write_picture(scratch.path() / "out.png", random_tensor({8, 8}, 1), PixelRange{1, 1}), Error);
  EXPECT_THAT([&] { write_picture(scratch.path() / "out.jpg", random_tensor({8, 8, 4}, 1)); },
              ThrowsMessage<Error>(HasSubstr("fourth channel")));
}

TEST_F(FilesTest, APixelOutOfRangeIsClippedAndChangesNoOther) {
  write_picture(scratch.path() / "out.png", Tensor({2, 2}, std::vector{1.6F, 0.2F, -0.3F, 0.8F}));
  const Tensor written = picture(scratch.path() / "out.png", {2, 2});
  EXPECT_THAT(written.values<float>(), ElementsAre(255, 51, 0, 204));
}

TEST_F(FilesTest, SixteenBitsAreKept) {
  const auto path = scratch.path() / "deep.png";
  write_picture(path, Tensor({2, 2}, std::vector<uint16_t>{3827, 0, 65535, 257}));
  const Tensor raw = picture(path, {2, 2}), unit = picture(path, {2, 2}, Preprocess::Unit);
  EXPECT_THAT(raw.values<float>(), ElementsAre(3827, 0, 65535, 257));
  EXPECT_THAT(unit.values<float>(), Pointwise(FloatEq(), {3827 / 65535.F, 0.F, 1.F, 1 / 255.F}));
  EXPECT_EQ(picture(path, {2, 2}, Preprocess::Raw, DType::UInt16).integer(0), 3827);
  EXPECT_EQ(picture(path, {2, 2}, Preprocess::EightBit, DType::UInt8).integer(0), 15);
  EXPECT_THAT([&] { picture(path, {2, 2}, Preprocess::Raw, DType::UInt8); },
              ThrowsMessage<Error>(HasSubstr("cannot hold the pixel 3827")));
}

TEST_F(FilesTest, LabelsReadAlikeFromAnyEditor) {
  for (const char* text : {"a b\né\n",
                           "\xef\xbb\xbf"
                           "a b\r\né\r\n\r\n",
                           "a b \ré"}) {
    EXPECT_THAT(read_labels(scratch.write("labels.txt", text)), ElementsAre("a b", "é"));
  }
  EXPECT_THAT([&] { read_labels(scratch.write("labels.txt", "\xff\xfex\0"s)); },
              ThrowsMessage<Error>(HasSubstr("UTF-8")));
}

TEST_F(FilesTest, WhatIsNotAModelIsNamed) {
  for (const auto& [bytes, what] :
       {std::pair{"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"s, "Git LFS pointer"},
        {"\n<!DOCTYPE html><html>404</html>", "HTML page"},
        {"<?xml version=\"1.0\"?><Error>AccessDenied</Error>", "HTML page"},
        {"PK\3\4"s + std::string(22, '\0') + "\x10\0\0\0archive/data.pkl"s, "PyTorch checkpoint"},
        {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "PyTorch checkpoint"},
        {content(kData / "colour.png"), "a picture"},
        {"II*\0\x08"s, "a picture in a format other than"},
        {"", "empty"},
        {"Hello", "not a Keras or an ONNX model"}}) {
    const auto path = scratch.write("model.onnx", bytes);
    EXPECT_THAT([&] { load(path); },
                ThrowsMessage<Error>(AllOf(StartsWith(path.string() + ": "), HasSubstr(what))));
  }
}

}  // namespace
}  // namespace gingham
