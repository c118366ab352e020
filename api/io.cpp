#include <gingham/io.h>

#include <algorithm>

#include "api/errors.h"
#include "api/npy.h"
#include "api/npz.h"
#include "api/sniff.h"
#include "support/os/files.h"
#include "support/os/mapping.h"
#include "support/text.h"

namespace gingham {
namespace fs = std::filesystem;

std::vector<NamedTensor> read_tensors(const fs::path& path) {
  const auto decode = [](std::span<const std::byte> bytes) -> std::vector<NamedTensor> {
    if (kind_of(bytes) == FileKind::Npy) return {{"", decode_npy(bytes)}};
    if (kind_of(bytes) == FileKind::Npz) return decode_npz(bytes);
    const std::string_view what = name_mistaken_file(bytes);
    fail("not a .npy or .npz file{}{}", what.empty() ? "" : ": it is ", what);
  };
  return naming(path.string(), [&] { return read_mapped(path, decode); });
}

Tensor read_tensor(const fs::path& path) {
  std::vector<NamedTensor> tensors = read_tensors(path);
  if (tensors.size() != 1)
    fail("{}: expected one array, but the file holds {}", path.string(), tensors.size());
  return std::move(tensors[0].tensor);
}

void write_tensor(const fs::path& path, const Tensor& tensor) { write_file(path, encode_npy(tensor)); }

void write_tensors(const fs::path& path, const std::vector<NamedTensor>& tensors) {
  naming(path.string(), [&] { write_file(path, encode_npz(tensors)); });
}

std::vector<std::string> read_labels(const fs::path& path) {
  std::string text(as_text(map_file(path).bytes));
  if (text.find('\0') != text.npos)
    fail("{}: the labels are not UTF-8 text; save them as UTF-8, one a line", path.string());
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> labels;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) labels.emplace_back(trim(line));
  }
  if (labels.empty()) fail("{}: the file holds no labels", path.string());
  return labels;
}

void write_text(const fs::path& path, std::string_view text) { write_file(path, text); }

}  // namespace gingham
