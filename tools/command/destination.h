#pragma once

#include "commands.h"

// The files that a command writes. They are checked before any work is done.

namespace gingham::command {

/// Refuses a path that is a folder, or whose folder is missing.
void check_place(const std::filesystem::path& path);

/// Also refuses a file that the command reads.
void check_destination(const std::filesystem::path& path, const Arguments& arguments);

/// Creates a folder and any that are missing above it.
void make_folder(const std::filesystem::path& path);

/// The file's extension in lower case, with its dot.
std::string extension(const std::filesystem::path& path);

}  // namespace gingham::command
