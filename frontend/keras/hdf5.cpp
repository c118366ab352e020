#include "frontend/keras/hdf5.h"

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "frontend/keras/hdf5_listing.h"
#include "io/file_kind.h"
#include "support/fail.h"
#include "support/os/process.h"
#include "support/text.h"

namespace gingham::frontend::keras {
namespace {

constexpr auto kNumber = protozero::pbf_wire_type::varint,
               kBytes = protozero::pbf_wire_type::length_delimited;

[[noreturn]] void fail_damaged(std::string_view how) {
  fail("the HDF5 data is damaged or cut short ({})", how);
}

std::string run_lister(std::span<const std::byte> bytes) {
  // The program limits its own CPU time. This is for a disk that never answers.
  constexpr double kSeconds = 3600;
  constexpr int kCannotStart = 127;
  ProcessResult result =
      run_process({helper_program("gingham-hdf5"), std::to_string(bytes.size())}, kSeconds, bytes);
  // A host program that reaps its children itself hides the status.
  const bool refused =
      result.status == listing::kRefused || (result.status == 0 && result.out.empty() && !result.err.empty());
  if (refused || result.status == kCannotStart) fail("{}", trim(result.err));
  if (result.status != 0) fail_damaged("the HDF5 library crashed or hung on it");
  return std::move(result.out);
}

}  // namespace

/// Trusts nothing in the listing, since a damaged file may have overwritten its writer's memory.
class Hdf5File::Reader {
 public:
  explicit Reader(const SharedBytes& file) : file_(file) {
    const auto output = std::make_shared<const std::string>(run_lister(file.bytes));
    uint64_t start = UINT64_MAX;
    const size_t end = output->size() - std::min(output->size(), sizeof start);
    if (end > 0) std::memcpy(&start, output->data() + end, sizeof start);
    if (start >= end) fail_damaged("its listing is unfinished");
    unpacked_ = {std::as_bytes(std::span(*output)).first(start), output};
    listing_ = {output->data() + start, end - start};
  }

  void read(Hdf5File& file) {
    while (listing_.next()) {
      if (listing_.wire_type() != kBytes) throw protozero::exception();
      auto& entries = listing_.tag() == listing::kGroup ? file.groups_ : file.datasets_;
      entries.insert(entry(listing_.get_message(), true));
    }
  }

 private:
  std::pair<std::string, Entry> entry(protozero::pbf_reader message, bool outermost) const {
    using protozero::tag_and_type;
    std::string name;
    Entry entry;
    Shape shape;
    uint64_t type = 0, length = 0;
    const auto view = [&](const SharedBytes& source, uint64_t offset) {
      if (offset > source.bytes.size() || length > source.bytes.size() - offset ||
          type >= uint64_t(DType::Index)) {
        entry.error = "it reaches beyond the file, which is damaged or cut short";
      } else {
        entry.tensor = Tensor::view(DType(type), shape, source.bytes.subspan(offset, length), source.owner);
      }
    };
    while (message.next()) {
      switch (message.tag_and_type()) {
        case tag_and_type(listing::kName, kBytes): name = message.get_string(); break;
        case tag_and_type(listing::kError, kBytes): entry.error = message.get_string(); break;
        case tag_and_type(listing::kString, kBytes): entry.strings.push_back(message.get_string()); break;
        case tag_and_type(listing::kType, kNumber): type = message.get_uint64(); break;
        case tag_and_type(listing::kSize, kNumber): shape.push_back(message.get_int64()); break;
        case tag_and_type(listing::kLength, kNumber): length = message.get_uint64(); break;
        case tag_and_type(listing::kOffsetInFile, kNumber): view(file_, message.get_uint64()); break;
        case tag_and_type(listing::kOffsetInUnpacked, kNumber): view(unpacked_, message.get_uint64()); break;
        default:
          if (!outermost || message.tag_and_type() != tag_and_type(listing::kAttribute, kBytes))
            throw protozero::exception();
          entry.attributes.insert(this->entry(message.get_message(), false));
      }
    }
    return {std::move(name), std::move(entry)};
  }

  SharedBytes file_, unpacked_;
  protozero::pbf_reader listing_;
};

Hdf5File::Hdf5File(const SharedBytes& file) {
  if (io::kind_of(file.bytes) != io::FileKind::Hdf5) fail("the weights are not in HDF5 format");
  try {
    Reader(file).read(*this);
  } catch (const protozero::exception&) {
    fail_damaged("its listing is malformed");
  }
}

bool Hdf5File::has_group(const std::string& path) const { return groups_.contains(path); }

std::vector<std::string> Hdf5File::datasets() const {
  std::vector<std::string> paths;
  for (const auto& [path, dataset] : datasets_) paths.push_back(path);
  return paths;
}

Tensor Hdf5File::read(const std::string& path) const {
  if (!datasets_.contains(path)) fail("the weight '{}' is missing from the file", path);
  const Entry& dataset = datasets_.at(path);
  if (!dataset.error.empty()) fail("the weight '{}': {}", path, dataset.error);
  return dataset.tensor;
}

std::optional<std::vector<std::string>> Hdf5File::strings(const std::string& group,
                                                          const std::string& name) const {
  if (!has_group(group) || !groups_.at(group).attributes.contains(name)) return std::nullopt;
  const Entry& attribute = groups_.at(group).attributes.at(name);
  if (!attribute.error.empty()) fail("the attribute '{}': {}", name, attribute.error);
  return attribute.strings;
}

std::optional<std::string> Hdf5File::text(const std::string& group, const std::string& attribute) const {
  const auto all = strings(group, attribute);
  return all && !all->empty() ? std::optional(all->front()) : std::nullopt;
}

}  // namespace gingham::frontend::keras
