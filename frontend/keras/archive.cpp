#include "frontend/keras/archive.h"

#include <zip.h>

#include <vector>

#include "frontend/sidecar_files.h"
#include "support/fail.h"
#include "support/limits.h"
#include "support/text.h"

namespace gingham::frontend::keras {
namespace fs = std::filesystem;
namespace {

/// Zipping a model's folder by hand puts the members below the folder's name.
zip_int64_t locate(zip_t* zip, const std::string& member) {
  zip_int64_t config = zip_name_locate(zip, "config.json", 0);
  if (config < 0) config = zip_name_locate(zip, "config.json", ZIP_FL_NODIR);
  const char* found = config < 0 ? nullptr : zip_get_name(zip, config, 0);
  if (!found) return -1;
  const std::string beside = found;
  return zip_name_locate(zip, (beside.substr(0, beside.rfind('/') + 1) + member).c_str(), 0);
}

std::optional<SharedBytes> unzip(const SharedBytes& file, const std::string& member) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(file.bytes.data(), file.bytes.size(), 0, &error);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open_from_source(source, ZIP_RDONLY, &error),
                                                           zip_discard);
  if (!zip) {
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    zip_source_free(source);
    fail("the zip archive is damaged or cut short ({})", cause);
  }
  const zip_int64_t index = locate(zip.get(), member);
  if (index < 0) return std::nullopt;
  zip_stat_t status;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(zip_fopen_index(zip.get(), index, 0),
                                                                  zip_fclose);
  if (!stream || zip_stat_index(zip.get(), index, 0, &status) != 0) {
    fail("cannot open {} in the archive ({})", member, zip_strerror(zip.get()));
  }

  // Reading to the end checks the checksum, and tells where a stored member lies.
  const bool stored = status.comp_method == ZIP_CM_STORE;
  const auto copy = std::make_shared<std::vector<std::byte>>();
  if (!stored) {
    UnpackAllowance(file.bytes.size()).take(status.size);
    copy->reserve(status.size);
  }
  std::vector<std::byte> piece(size_t{1} << 16);
  size_t size = 0;
  while (const zip_int64_t count = zip_fread(stream.get(), piece.data(), piece.size())) {
    if (count < 0) fail("{} in the archive is damaged ({})", member, zip_file_strerror(stream.get()));
    size += count;
    if (size > status.size) fail("{} in the archive is damaged (it is longer than it says)", member);
    if (!stored) copy->insert(copy->end(), piece.begin(), piece.begin() + count);
  }
  if (!stored || size == 0) return SharedBytes{*copy, copy};
  const zip_int64_t end = zip_source_tell(source);
  if (end < 0 || end < size || end > file.bytes.size())
    fail("{} in the archive is damaged (it is misplaced)", member);
  return SharedBytes{file.bytes.subspan(end - size, size), file.owner};
}

}  // namespace

bool Archive::is_zip(std::span<const std::byte> bytes) { return as_text(bytes).starts_with("PK\3\4"); }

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
  return map_inside(folder_, member);
}

SharedBytes Archive::read(const std::string& member) const {
  const std::optional<SharedBytes> found = find(member);
  if (!found) fail("this is no whole Keras model: it has no {}", member);
  return *found;
}

}  // namespace gingham::frontend::keras
