#pragma once

#include <span>
#include <string_view>

namespace gingham {

enum class FileKind { Other, Npy, Npz, Png, Jpeg };

FileKind kind_of(std::span<const std::byte> bytes);

/// What a file is, if it is one that people take for a model or an input, such as "a web page, ...". Else
/// empty.
std::string_view name_mistaken_file(std::span<const std::byte> bytes);

}  // namespace gingham
