// An input is a settings file, or a catalog.

#include "devices/discovery/settings.h"

#include "devices/discovery/catalog.h"
#include "harness.h"
#include "support/fail.h"

namespace gingham::fuzz {

void try_input(std::string_view input) {
  const std::filesystem::path path = scratch_file(input);
  if (input.find("<catalog") != input.npos) {
    devices::Catalog catalog;
    return catalog.add("catalog.xml", input);
  }
  const devices::Settings settings = devices::read_settings(path);
  devices::write_settings(path, settings);
  invariant(devices::read_settings(path).experimental == settings.experimental,
            "settings are read as they were written");
}

std::string mutate(std::string input, Random& random) {
  return random() % 2 == 0 ? mutate_text(std::move(input), random) : mutate_bytes(std::move(input));
}

}  // namespace gingham::fuzz
