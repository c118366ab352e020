#include "frontend/keras/archive.h"

#include <algorithm>

#include "io/sidecar_files.h"
#include "io/zip.h"
#include "support/fail.h"

namespace gingham::frontend::keras {
namespace fs = std::filesystem;
namespace {

std::optional<SharedBytes> unzip(const SharedBytes& file, const std::string& member) {
  io::ZipReader zip(file);
  const std::vector<std::string> names = zip.names();
  // Zipping a model's folder by hand puts the members below the folder's name.
  auto config = std::ranges::find(names, "config.json");
  if (config == names.end())
    config =
        std::ranges::find_if(names, [](const std::string& name) { return name.ends_with("/config.json"); });
  if (config == names.end()) return std::nullopt;
  const auto found = std::ranges::find(names, config->substr(0, config->rfind('/') + 1) + member);
  if (found == names.end()) return std::nullopt;
  return zip.read(found - names.begin());
}

}  // namespace

Archive::Archive(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    folder_ = path;
  } else {
    zip_ = map_file(path);
  }
}

std::optional<SharedBytes> Archive::find(const std::string& member) const {
  if (folder_.empty()) return unzip(zip_, member);
  std::error_code ignored;
  if (!fs::exists(folder_ / member, ignored)) return std::nullopt;
  return io::map_inside(folder_, member);
}

SharedBytes Archive::read(const std::string& member) const {
  const std::optional<SharedBytes> found = find(member);
  if (!found) fail("this is no whole Keras model: it has no {}", member);
  return *found;
}

}  // namespace gingham::frontend::keras
