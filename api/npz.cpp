#include "api/npz.h"

#include <zip.h>

#include <set>

#include "api/errors.h"
#include "api/npy.h"
#include "support/limits.h"
#include "support/names.h"
#include "support/text.h"

namespace gingham {
namespace {

template <auto release>
struct Release {
  void operator()(auto* handle) const { release(handle); }
};
using Source = std::unique_ptr<zip_source_t, Release<zip_source_free>>;
using Archive = std::unique_ptr<zip_t, Release<zip_discard>>;

Archive open_archive(const Source& source, int flags) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, nullptr) : nullptr);
  if (!archive) fail("the .npz archive is cut short or damaged");
  zip_source_keep(source.get());
  return archive;
}

}  // namespace

std::vector<NamedTensor> decode_npz(std::span<const std::byte> bytes) {
  const Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr));
  const Archive archive = open_archive(source, ZIP_RDONLY);
  std::vector<NamedTensor> tensors;
  UnpackAllowance allowance(bytes.size());
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    const std::unique_ptr<zip_file_t, Release<zip_fclose>> file(zip_fopen_index(archive.get(), i, 0));
    if (!file || zip_stat_index(archive.get(), i, 0, &member) != 0)
      fail("the .npz archive is damaged: {}", zip_strerror(archive.get()));
    allowance.take(member.size);
    std::string name = member.name;
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    Tensor tensor = naming(fmt::format("array '{}'", name), [&] {
      // The checksum is compared only when a read finds the end.
      const auto content = std::make_unique_for_overwrite<std::byte[]>(member.size + 1);
      if (zip_fread(file.get(), content.get(), member.size + 1) != member.size ||
          zip_fread(file.get(), &content[member.size], 1) != 0) {
        fail("it is damaged: {}", zip_file_strerror(file.get()));
      }
      return decode_npy({content.get(), member.size});
    });
    tensors.push_back({std::move(name), std::move(tensor)});
  }
  return tensors;
}

std::string encode_npz(const std::vector<NamedTensor>& tensors) {
  const Source source(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  std::vector<std::string> contents;
  contents.reserve(tensors.size());
  Archive archive = open_archive(source, ZIP_TRUNCATE);
  std::set<std::string> taken;
  for (const auto& [given, tensor] : tensors) {
    const std::string name = take_free_name(printable(given), taken);
    const std::string& content = contents.emplace_back(encode_npy(tensor));
    Source member(zip_source_buffer(archive.get(), content.data(), content.size(), 0));
    const int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), member.get(), 0);
    if (index < 0) fail("cannot store '{}': {}", name, zip_strerror(archive.get()));
    std::ignore = member.release();
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0) fail("cannot make the archive: {}", zip_strerror(archive.get()));
  std::ignore = archive.release();

  zip_stat_t whole;
  if (zip_source_stat(source.get(), &whole) != 0 || zip_source_open(source.get()) != 0)
    fail("there are no arrays to write");
  std::string bytes(whole.size, '\0');
  invariant(zip_source_read(source.get(), bytes.data(), bytes.size()) == bytes.size(),
            "an archive in memory is short");
  return bytes;
}

}  // namespace gingham
