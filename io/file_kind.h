#pragma once

#include <span>
#include <string_view>

namespace gingham::io {

enum class FileKind { Other, Gingham, Hdf5, Json, Npy, Npz, Zip, Png, Jpeg };

/// Recognises a file by its first bytes. `Zip` is any archive that is not an .npz file, and `Json` is a JSON
/// object.
FileKind kind_of(std::span<const std::byte> bytes);

/// Describes a file that a failed download leaves in place of the real one, such as an HTML page, and gives
/// the remedy. Empty for any other file.
std::string_view name_failed_download(std::span<const std::byte> bytes);

/// The same, and also for formats that people mistake for a model or an input, such as a PyTorch checkpoint.
std::string_view name_mistaken_file(std::span<const std::byte> bytes);

}  // namespace gingham::io
