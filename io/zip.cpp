#include "io/zip.h"

#include <zip.h>

#include "support/fail.h"

namespace gingham::io {
namespace {

std::shared_ptr<zip_source_t> memory_source(std::span<const std::byte> bytes) {
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free};
}

/// The caller still owns `source`.
zip_t* open_archive(zip_source_t* source, int flags) {
  zip_t* archive = source ? zip_open_from_source(source, flags, nullptr) : nullptr;
  if (!archive) fail("the zip archive is cut short or damaged");
  zip_source_keep(source);
  return archive;
}

}  // namespace

ZipReader::ZipReader(SharedBytes file)
    : file_(std::move(file)),
      allowance_(file_.bytes.size()),
      source_(memory_source(file_.bytes)),
      archive_(open_archive(source_.get(), ZIP_RDONLY), zip_discard) {}

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> names;
  while (const char* name = zip_get_name(archive_.get(), names.size(), 0)) names.emplace_back(name);
  return names;
}

SharedBytes ZipReader::read(size_t index) {
  const auto damaged = [&](const char* how) {
    fail("{} in the archive is damaged ({})", names()[index], how);
  };
  zip_stat_t status;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(zip_fopen_index(archive_.get(), index, 0),
                                                                  zip_fclose);
  if (!stream || zip_stat_index(archive_.get(), index, 0, &status) != 0)
    damaged(zip_strerror(archive_.get()));
  allowance_.take(status.size);

  // libzip compares the checksum when a read reaches the end. The source's position then locates a stored
  // member.
  const bool stored = status.comp_method == ZIP_CM_STORE;
  const auto copy = std::make_shared<std::vector<std::byte>>();
  if (!stored) copy->reserve(status.size);
  std::vector<std::byte> chunk(size_t{1} << 16);
  size_t size = 0;
  while (const zip_int64_t count = zip_fread(stream.get(), chunk.data(), chunk.size())) {
    if (count < 0) damaged(zip_file_strerror(stream.get()));
    if ((size += count) > status.size) damaged("it is longer than it says");
    if (!stored) copy->insert(copy->end(), chunk.begin(), chunk.begin() + count);
  }
  if (!stored || size == 0) return {*copy, copy};
  const zip_int64_t end = zip_source_tell(source_.get());
  if (end < 0 || end < size || end > file_.bytes.size()) damaged("it is misplaced");
  return {file_.bytes.subspan(end - size, size), file_.owner};
}

std::string encode_zip(const std::vector<ZipMember>& members) {
  const auto output = memory_source({});
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(open_archive(output.get(), ZIP_TRUNCATE),
                                                         zip_discard);
  for (const auto& [name, content] : members) {
    const auto source = memory_source(std::as_bytes(std::span(content)));
    const int64_t index = zip_file_add(archive.get(), name.c_str(), source.get(), 0);
    if (index < 0) fail("cannot store '{}': {}", name, zip_strerror(archive.get()));
    zip_source_keep(source.get());
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0) fail("cannot make the archive: {}", zip_strerror(archive.get()));
  std::ignore = archive.release();  // Closing has freed it.

  zip_stat_t whole;
  if (zip_source_stat(output.get(), &whole) != 0 || zip_source_open(output.get()) != 0)
    fail("there are no arrays to write");
  std::string bytes(whole.size, '\0');
  invariant(zip_source_read(output.get(), bytes.data(), bytes.size()) == bytes.size(),
            "an archive in memory is short");
  return bytes;
}

}  // namespace gingham::io
