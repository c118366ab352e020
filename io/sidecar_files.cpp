#include "io/sidecar_files.h"

#include <algorithm>

#include "io/file_kind.h"
#include "support/fail.h"

namespace gingham::io {
namespace fs = std::filesystem;
namespace {

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path.empty() ? "." : path, error);
  if (error) fail("{}: cannot open: {}", path.string(), error.message());
  return real;
}

/// `folder` and `store` are resolved. A link may lead to a file directly in `store`.
SharedBytes map_within(const fs::path& folder, const fs::path& store, const std::string& name) {
  const auto refuse = [&] { fail("'{}' lies outside the model's folder", name); };
  const fs::path relative = fs::path(name).lexically_normal();
  if (relative.empty() || relative.has_root_path() || *relative.begin() == ".." ||
      name.find('\0') != name.npos)
    refuse();
  std::error_code error;
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) fail("'{}' must lie beside the model: {}", name, error.message());
  if (std::ranges::mismatch(folder, file).in1 != folder.end() && file.parent_path() != store) refuse();
  SharedBytes mapped = map_file(file);
  if (const std::string_view what = name_failed_download(mapped.bytes); !what.empty())
    fail("'{}' is {}", name, what);
  return mapped;
}

}  // namespace

SharedBytes map_beside(const fs::path& model, const std::string& name) {
  return map_within(resolved(model.parent_path()), resolved(model).parent_path(), name);
}

SharedBytes map_inside(const fs::path& folder, const std::string& name) {
  const fs::path real = resolved(folder);
  fs::path store;
  for (fs::path above = real; above.has_relative_path() && store.empty(); above = above.parent_path()) {
    if (above.filename() == "snapshots") store = above.parent_path() / "blobs";
  }
  return map_within(real, store, name);
}

}  // namespace gingham::io
