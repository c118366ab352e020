// An input is a `.gingham` file, or a message of its sections, to which the target adds good checksums: field
// 1 is the model, and each field 2 a section of data.

#include <protozero/pbf_reader.hpp>

#include "frontend/gingham_file/model_file.h"
#include "harness.h"
#include "io/file_kind.h"
#include "io/gingham_container.h"

namespace gingham::fuzz {

void try_input(std::string_view input) {
  const std::filesystem::path path = scratch_file(input);
  if (io::kind_of(std::as_bytes(std::span(input))) != io::FileKind::Gingham) {
    std::vector<io::Section> sections;
    try {
      for (protozero::pbf_reader message(input.data(), input.size()); message.next();) {
        if (message.wire_type() != protozero::pbf_wire_type::length_delimited) return;
        sections.push_back({message.tag() == 1 ? "model" : "data", io::share(message.get_bytes())});
      }
    } catch (const protozero::exception&) {
      return;
    }
    io::write_sections(path, sections);
  }
  const frontend::Model model = frontend::gingham_file::load(map_file(path), {});
  frontend::gingham_file::save(model, model.tuned, path);
  lower(model);
}

std::string mutate(std::string input, Random& random) { return mutate_message(std::move(input), random); }

}  // namespace gingham::fuzz
