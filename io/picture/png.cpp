#include <png.h>

#include <algorithm>
#include <cstring>

#include "io/picture/codecs.h"
#include "support/fail.h"
#include "support/text.h"

namespace gingham::io {
namespace {

/// libpng's state for one file.
class Png {
 public:
  enum Direction { Reading, Writing };

  explicit Png(Direction direction) : direction_(direction) {
    const auto on_error = [](png_structp png, const char* message) {
      Png& self = *static_cast<Png*>(png_get_error_ptr(png));
      self.message = message;
      std::longjmp(self.failure, 1);
    };
    const auto create = direction == Reading ? png_create_read_struct : png_create_write_struct;
    state = create(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, const char*) {});
    if (state == nullptr) throw std::bad_alloc();
    info = png_create_info_struct(state);
    png_set_user_limits(state, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() {
    direction_ == Reading ? png_destroy_read_struct(&state, &info, nullptr)
                          : png_destroy_write_struct(&state, &info);
  }

  png_structp state = nullptr;
  png_infop info = nullptr;
  std::jmp_buf failure;
  std::string message;

 private:
  Direction direction_;
};

void read_next(png_structp png, png_bytep into, size_t count) {
  auto& rest = *static_cast<std::span<const std::byte>*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "the file ends early");
  std::memcpy(into, rest.data(), count);
  rest = rest.subspan(count);
}

void append(png_structp png, png_bytep bytes, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), count);
}

}  // namespace

Raster decode_png(std::span<const std::byte> file) {
  constexpr size_t kWidthAt = 16, kHeightAt = 20;
  if (const auto* start = reinterpret_cast<png_const_bytep>(file.data()); file.size() >= kHeightAt + 4)
    check_pixel_count(png_get_uint_32(start + kHeightAt), png_get_uint_32(start + kWidthAt));
  Png png(Png::Reading);
  Raster raster{.channels = 4};
  const bool whole = completes(png.failure, [&] {
    png_set_read_fn(png.state, &file, read_next);
    png_read_info(png.state, png.info);
    raster.height = static_cast<int>(png_get_image_height(png.state, png.info));
    raster.width = static_cast<int>(png_get_image_width(png.state, png.info));
    raster.bits = std::max<int>(png_get_bit_depth(png.state, png.info), 8);
    check_pixel_count(raster.height, raster.width);  // Another chunk may have come before the header.
    png_set_expand(png.state);
    png_set_gray_to_rgb(png.state);
    png_set_add_alpha(png.state, 0xffff, PNG_FILLER_AFTER);
    const int passes = png_set_interlace_handling(png.state);
    png_read_update_info(png.state, png.info);
    invariant(png_get_rowbytes(png.state, png.info) == raster.row_bytes(), "libpng gives four channels");
    raster.bytes.resize(raster.height * raster.row_bytes());
    for (int row = 0; row < passes * raster.height; ++row)
      png_read_row(png.state, &raster.bytes[row % raster.height * raster.row_bytes()], nullptr);
    png_read_end(png.state, png.info);
  });
  if (!whole) fail("the picture is cut short or damaged ({})", printable(png.message));
  png_uint_32 length = 0;
  if (png_bytep tags = nullptr; png_get_eXIf_1(png.state, png.info, &length, &tags) != 0)
    raster.exif.assign(reinterpret_cast<const char*>(tags), length);
  return raster;
}

std::string encode_png(const Raster& raster) {
  Png png(Png::Writing);
  std::string file;
  const int colours = raster.channels == 1   ? PNG_COLOR_TYPE_GRAY
                      : raster.channels == 3 ? PNG_COLOR_TYPE_RGB
                                             : PNG_COLOR_TYPE_RGB_ALPHA;
  const bool whole = completes(png.failure, [&] {
    png_set_write_fn(png.state, &file, append, [](png_structp) {});
    png_set_IHDR(png.state, png.info, raster.width, raster.height, raster.bits, colours, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png.state, png.info);
    for (int row = 0; row < raster.height; ++row)
      png_write_row(png.state, &raster.bytes[row * raster.row_bytes()]);
    png_write_end(png.state, nullptr);
  });
  if (!whole) fail("the picture cannot be written as a PNG ({})", png.message);
  return file;
}

}  // namespace gingham::io
