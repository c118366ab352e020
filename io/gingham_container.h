#pragma once

#include <string>

#include "support/os/files.h"

// The outer form of a `.gingham` file: named sections under one checksum. docs/files.md has the layout.

namespace gingham::io {

struct Section {
  /// At most 8 characters.
  std::string tag;
  SharedBytes content;
};

/// Bytes that own `text`.
SharedBytes share(std::string text);

/// The sections are views of `file`. Throws an Error if it is cut, damaged anywhere, or of a newer format.
std::vector<Section> read_sections(const SharedBytes& file);

void write_sections(const std::filesystem::path& path, const std::vector<Section>& sections);

}  // namespace gingham::io
