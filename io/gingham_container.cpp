#include "io/gingham_container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "support/fail.h"
#include "support/hash.h"
#include "support/parallel.h"

namespace gingham::io {
namespace {

using Bytes = std::span<const std::byte>;
using Tag = std::array<char, 8>;

static_assert(std::endian::native == std::endian::little);

constexpr Tag kMagic{'\x89', 'G', 'I', 'N', 'G', 'H', 'A', 'M'};
constexpr uint32_t kVersion = 1;
constexpr size_t kAlignment = 64, kChunkBytes = 4 << 20;

struct Header {
  Tag magic = kMagic;
  /// The second tells a damaged version from a newer one.
  uint32_t version = kVersion, inverted_version = ~kVersion;
  uint64_t sections = 0;
  Hash table_checksum, content_checksum;
};

struct Entry {
  Tag tag{};
  uint64_t length = 0;
};

static_assert(sizeof(Header) == 56 && sizeof(Entry) == 16);

size_t padding_after(size_t position) { return -position % kAlignment; }

/// The hash of the hashes of chunks, so that all cores can take part.
Hash checksum(const std::vector<Section>& sections) {
  std::vector<Bytes> chunks;
  for (const Section& section : sections) {
    const Bytes bytes = section.content.bytes;
    for (size_t at = 0; at < bytes.size(); at += kChunkBytes)
      chunks.push_back(bytes.subspan(at, std::min(kChunkBytes, bytes.size() - at)));
  }
  std::vector<Hash> hashes(chunks.size());
  parallel_for(chunks.size(), [&](size_t i) { hashes[i] = hash_bytes(chunks[i]); });
  return hash_bytes(std::as_bytes(std::span(hashes)));
}

[[noreturn]] void damaged(std::string_view how) {
  fail("the file is damaged ({}); copy or compile it again", how);
}

Header read_header(Bytes bytes) {
  Header header;
  if (bytes.size() < sizeof header) fail("the file is cut short: it has only {} bytes", bytes.size());
  std::memcpy(static_cast<void*>(&header), bytes.data(), sizeof header);
  if (header.version != ~header.inverted_version || header.version == 0) damaged("its version is unreadable");
  if (header.version > kVersion) {
    fail("the file has format {}, which needs a newer Gingham; this one reads format {}", header.version,
         kVersion);
  }
  return header;
}

std::vector<Entry> read_table(Bytes bytes, const Header& header) {
  if (header.sections > (bytes.size() - sizeof header) / sizeof(Entry))
    fail("the file is cut short or damaged: it ends inside its list of sections");
  const Bytes table = bytes.subspan(sizeof header, header.sections * sizeof(Entry));
  if (hash_bytes(table) != header.table_checksum) damaged("its list of sections fails its checksum");
  std::vector<Entry> entries(header.sections);
  std::ranges::copy(table, std::as_writable_bytes(std::span(entries)).begin());
  return entries;
}

}  // namespace

SharedBytes share(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {std::as_bytes(std::span(*owner)), owner};
}

std::vector<Section> read_sections(const SharedBytes& file) {
  const Bytes bytes = file.bytes;
  const Header header = read_header(bytes);
  const std::vector<Entry> entries = read_table(bytes, header);
  const size_t start = sizeof header + entries.size() * sizeof(Entry);
  size_t end = start;
  for (const Entry& entry : entries) {
    if (__builtin_add_overflow(end + padding_after(end), entry.length, &end) || end > INT64_MAX)
      damaged("a section is too long");
  }
  if (end > bytes.size()) fail("the file is cut short: it has {} of its {} bytes", bytes.size(), end);
  if (end < bytes.size()) damaged(fmt::format("it has {} bytes instead of {}", bytes.size(), end));

  std::vector<Section> sections;
  for (size_t at = start; const Entry& entry : entries) {
    const size_t padding = padding_after(at);
    if (std::ranges::count(bytes.subspan(at, padding), std::byte{0}) != padding)
      damaged("a gap between sections is not blank");
    sections.push_back({{entry.tag.begin(), std::ranges::find(entry.tag, '\0')},
                        {bytes.subspan(at + padding, entry.length), file.owner}});
    at += padding + entry.length;
  }
  if (checksum(sections) != header.content_checksum) damaged("its content fails its checksum");
  return sections;
}

void write_sections(const std::filesystem::path& path, const std::vector<Section>& sections) {
  static constexpr std::array<std::byte, kAlignment> kBlank{};
  std::vector<Entry> entries;
  for (const Section& section : sections) {
    Entry& entry = entries.emplace_back(Entry{.length = section.content.bytes.size()});
    section.tag.copy(entry.tag.data(), entry.tag.size());
  }
  const Bytes table = std::as_bytes(std::span(entries));
  const Header header{.sections = entries.size(),
                      .table_checksum = hash_bytes(table),
                      .content_checksum = checksum(sections)};
  std::vector<Bytes> chunks{std::as_bytes(std::span(&header, 1)), table};
  for (size_t at = sizeof header + table.size(); const Section& section : sections) {
    chunks.emplace_back(kBlank.data(), padding_after(at));
    chunks.push_back(section.content.bytes);
    at += padding_after(at) + section.content.bytes.size();
  }
  write_file_durably(path, chunks);
}

}  // namespace gingham::io
