#include <gingham/io.h>

#include "io/file_kind.h"
#include "io/labels.h"
#include "io/numpy.h"
#include "support/error_context.h"
#include "support/os/files.h"
#include "support/os/mapping.h"

namespace gingham {
namespace fs = std::filesystem;

std::vector<NamedTensor> read_tensors(const fs::path& path) {
  const auto decode = [](std::span<const std::byte> bytes) -> std::vector<NamedTensor> {
    if (io::kind_of(bytes) == io::FileKind::Npy) return {{"", io::decode_npy(bytes)}};
    if (io::kind_of(bytes) == io::FileKind::Npz) return io::decode_npz(bytes);
    const std::string_view what = io::name_mistaken_file(bytes);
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

void write_tensor(const fs::path& path, const Tensor& tensor) { write_file(path, io::encode_npy(tensor)); }

void write_tensors(const fs::path& path, const std::vector<NamedTensor>& tensors) {
  naming(path.string(), [&] { write_file(path, io::encode_npz(tensors)); });
}

std::vector<std::string> read_labels(const fs::path& path) {
  const SharedBytes file = map_file(path);
  return naming(path.string(), [&] { return io::decode_labels(file.bytes); });
}

void write_text(const fs::path& path, std::string_view text) { write_file(path, text); }

}  // namespace gingham
