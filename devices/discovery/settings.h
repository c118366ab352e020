#pragma once

#include <filesystem>

namespace gingham::devices {

/// What `gingham setup` saves.
struct Settings {
  /// The chosen device's identity, and its name for messages. Empty for the automatic choice.
  std::string identity, name;
  bool experimental = false;
  /// Empty for the best at hand.
  std::string memory_provider;

  bool operator==(const Settings&) const = default;
};

std::filesystem::path settings_path();

/// The defaults if there is no such file. A damaged one gives an Error with the line at fault.
Settings read_settings(const std::filesystem::path& path);

void write_settings(const std::filesystem::path& path, const Settings& settings);

}  // namespace gingham::devices
