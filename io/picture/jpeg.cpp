// clang-format off: each of these needs the one before it.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <cstdlib>
#include <memory>

#include "io/picture/codecs.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::io {
namespace {

/// Takes libjpeg's errors, and those of its warnings after which it would make pixels up.
struct Errors : jpeg_error_mgr {
  Errors() {
    jpeg_std_error(this);
    error_exit = [](j_common_ptr jpeg) {
      Errors& self = *static_cast<Errors*>(jpeg->err);
      self.format_message(jpeg, self.message.data());
      std::longjmp(self.failure, 1);
    };
    emit_message = [](j_common_ptr jpeg, int) {
      constexpr std::array kLosses{JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC,
                                   JWRN_BOGUS_PROGRESSION};
      if (contains(kLosses, jpeg->err->msg_code)) jpeg->err->error_exit(jpeg);
    };
  }

  std::jmp_buf failure;
  std::array<char, JMSG_LENGTH_MAX> message{};
};

/// Each scan of a progressive file goes over the whole picture, and may take only a few bytes.
void limit_scans(j_common_ptr jpeg) {
  constexpr int kMostScans = 500;
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number <= kMostScans) return;
  jpeg->err->msg_code = JERR_BAD_SCAN_SCRIPT;
  jpeg->err->msg_parm.i[0] = kMostScans;
  jpeg->err->error_exit(jpeg);
}

std::string exif_of(const jpeg_decompress_struct& jpeg) {
  constexpr std::string_view kMark{"Exif\0\0", 6};
  for (const jpeg_marker_struct* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view segment(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (segment.starts_with(kMark)) return std::string(segment.substr(kMark.size()));
  }
  return "";
}

/// Files hold the four inks inverted, with 255 for none.
void convert_inks(Raster& raster) {
  for (size_t at = 0; at < raster.bytes.size(); at += 4) {
    uint8_t* pixel = &raster.bytes[at];
    for (int c = 0; c < 3; ++c) pixel[c] = static_cast<uint8_t>((pixel[c] * pixel[3] + 127) / 255);
    pixel[3] = 255;
  }
}

}  // namespace

Raster decode_jpeg(std::span<const std::byte> file) {
  Errors errors;
  jpeg_progress_mgr progress{limit_scans};
  jpeg_decompress_struct jpeg{.err = &errors};
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> cleanup(
      &jpeg, jpeg_destroy_decompress);
  Raster raster{.channels = 4};
  const bool whole = completes(errors.failure, [&] {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&jpeg, TRUE);
    check_pixel_count(jpeg.image_height, jpeg.image_width);
    raster.height = static_cast<int>(jpeg.image_height);
    raster.width = static_cast<int>(jpeg.image_width);
    raster.exif = exif_of(jpeg);
    if (jpeg.out_color_space != JCS_CMYK) jpeg.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&jpeg);
    raster.bytes.resize(raster.height * raster.row_bytes());
    while (jpeg.output_scanline < jpeg.output_height) {
      JSAMPROW row = &raster.bytes[jpeg.output_scanline * raster.row_bytes()];
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
    if (jpeg.out_color_space == JCS_CMYK) convert_inks(raster);
    jpeg_finish_decompress(&jpeg);
  });
  if (!whole) fail("the picture is cut short or damaged ({})", errors.message.data());
  return raster;
}

std::string encode_jpeg(const Raster& raster) {
  constexpr int kQuality = 95;
  Errors errors;
  jpeg_compress_struct jpeg{.err = &errors};
  unsigned char* bytes = nullptr;
  unsigned long length = 0;
  const bool whole = completes(errors.failure, [&] {
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &length);
    jpeg.image_height = raster.height;
    jpeg.image_width = raster.width;
    jpeg.input_components = raster.channels;
    jpeg.in_color_space = raster.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, kQuality, TRUE);
    // Colour keeps its full resolution.
    jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&jpeg, TRUE);
    while (jpeg.next_scanline < jpeg.image_height) {
      auto* row = const_cast<JSAMPROW>(&raster.bytes[jpeg.next_scanline * raster.row_bytes()]);
      jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
  });
  // Only this tells where the buffer is, which libjpeg moves as it grows.
  if (!whole && jpeg.dest != nullptr) jpeg.dest->term_destination(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (!whole) fail("the picture cannot be written as a JPEG ({})", errors.message.data());
  return {reinterpret_cast<const char*>(bytes), length};
}

}  // namespace gingham::io
