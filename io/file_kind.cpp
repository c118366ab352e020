#include "io/file_kind.h"

#include "support/text.h"

namespace gingham::io {
namespace {

using namespace std::string_view_literals;

/// The name of a zip file's first member; empty for any other file.
std::string_view first_member(std::string_view text) {
  constexpr size_t kLengthAt = 26, kNameAt = 30;
  if (!text.starts_with("PK\3\4") || text.size() < kNameAt) return "";
  return text.substr(kNameAt,
                     static_cast<uint8_t>(text[kLengthAt]) | static_cast<uint8_t>(text[kLengthAt + 1]) << 8);
}

bool has_at(std::string_view text, size_t position, std::string_view mark) {
  return text.size() >= position && text.substr(position).starts_with(mark);
}

}  // namespace

FileKind kind_of(std::span<const std::byte> bytes) {
  const std::string_view text = as_text(bytes);
  if (text.starts_with("\x93NUMPY")) return FileKind::Npy;
  if (first_member(text).ends_with(".npy")) return FileKind::Npz;
  if (text.starts_with("PK\3\4")) return FileKind::Zip;
  if (text.starts_with("\x89PNG")) return FileKind::Png;
  if (text.starts_with("\xff\xd8\xff")) return FileKind::Jpeg;
  if (text.starts_with("\x89HDF\r\n\x1a\n")) return FileKind::Hdf5;
  // However soon such a file is cut short, the error should say so.
  if (text.size() >= 2 && "\x89GINGHAM"sv.starts_with(text.substr(0, 8))) return FileKind::Gingham;
  const size_t byte_order_mark = text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  return trim(text.substr(byte_order_mark, 4096)).starts_with('{') ? FileKind::Json : FileKind::Other;
}

std::string_view name_failed_download(std::span<const std::byte> bytes) {
  const std::string start = lower_case(as_text(bytes).substr(0, 1024));
  const std::string_view text =
      std::string_view(start).substr(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  if (text.starts_with("version https://git-lfs"))
    return "a Git LFS pointer; `git lfs pull` fetches the real file";
  for (const std::string_view tag : {"<!doctype html", "<html", "<head>", "<body>", "<!-- "}) {
    if (text.starts_with(tag))
      return "an HTML page, as a failed download leaves; download the raw file again";
  }
  return text.starts_with("<?xml ")
             ? "an XML or HTML page, as a failed download leaves; download the raw file again"
             : "";
}

std::string_view name_mistaken_file(std::span<const std::byte> bytes) {
  const std::string_view text = as_text(bytes);
  if (text.empty()) return "empty";
  if (const std::string_view what = name_failed_download(bytes); !what.empty()) return what;
  if (first_member(text).ends_with("data.pkl") || first_member(text).find("/data/0") != text.npos ||
      text.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c")) {
    return "a PyTorch checkpoint; export the model with torch.onnx.export";
  }
  if (text[0] == '\x80' && text.size() > 1 && text[1] >= 2 && text[1] <= 5)
    return "a Python pickle, which is never opened";
  if (has_at(text, 5, "\0\0\0{\""sv))
    return "a safetensors file, which holds weights but no network; export the model to ONNX";
  if (has_at(text, 4, "TFL3")) return "a TensorFlow Lite model; use the Keras file that it was made from";
  if (text.starts_with("GGUF")) return "a GGUF file; export the model to ONNX";
  if (text.starts_with("\x1f\x8b")) return "compressed with gzip; unpack it first";
  if (has_at(text, 8, "WEBP") || has_at(text, 4, "ftypheic") || has_at(text, 4, "ftypavif") ||
      text.starts_with("GIF8") || text.starts_with("II*\0"sv) || text.starts_with("MM\0*"sv) ||
      (text.starts_with("BM") && has_at(text, 6, "\0\0\0\0"sv))) {
    return "a picture in a format other than PNG and JPEG";
  }
  switch (kind_of(bytes)) {
    case FileKind::Npy: return "a NumPy array";
    case FileKind::Npz: return "an archive of NumPy arrays";
    case FileKind::Png:
    case FileKind::Jpeg: return "a picture";
    default: return "";
  }
}

}  // namespace gingham::io
