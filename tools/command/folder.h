#pragma once

#include "pictures.h"

// `run` on a folder of pictures.

namespace gingham::command {

/// The pictures below a folder, and a model to run them through.
class Folder {
 public:
  /// Gets a picture's position in pictures(), and its outputs or else an error.
  using Consumer = std::function<void(size_t, const std::vector<Tensor>&, const std::string&)>;

  Folder(const Model& model, const std::filesystem::path& path, const Arguments& arguments);

  const Model& model() const { return model_; }
  const PictureInput& input() const { return input_; }
  const std::filesystem::path& path() const { return path_; }
  /// Sorted, and relative to the folder.
  const std::vector<std::filesystem::path>& pictures() const { return pictures_; }

  /// Runs each picture by itself. Only a DeviceError, or what `consume` throws, ends it early.
  void run(const Session& session, const Consumer& consume);
  /// Says how many ran, and throws an Error if any failed.
  void conclude(const Session& session) const;

 private:
  const Model& model_;
  std::filesystem::path path_;
  std::vector<std::filesystem::path> pictures_;
  TensorInfo shaped_;
  PictureInput input_;
  size_t failures_ = 0;
};

/// Writes a row of CSV or JSON for each picture.
void write_rows(const Model& model, const std::filesystem::path& folder, const Arguments& arguments);
/// Writes a picture for each picture.
void write_pictures(const Model& model, const std::filesystem::path& folder, const Arguments& arguments);

}  // namespace gingham::command
