#include "folder.h"

#include <algorithm>
#include <deque>

#include "console.h"
#include "inputs.h"

namespace gingham::command {
namespace fs = std::filesystem;
namespace {

/// By its name or its content. One that is named so is reported even if it cannot be read.
bool looks_like_picture(const fs::path& path) try {
  return has_picture_name(path) || is_picture(path);
} catch (const Error&) {
  return false;
}

/// Empty for a folder that can be searched.
std::string why_not_entered(const fs::directory_entry& folder) {
  if (folder.is_symlink()) return "it is a link to a folder";
  std::error_code error;
  const fs::directory_iterator first(folder, error);
  return error ? error.message() : "";
}

/// Hidden files and folders are left out.
std::vector<fs::path> find_pictures(const fs::path& folder) {
  std::vector<fs::path> pictures;
  size_t others = 0;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; entry->is_directory(ignored)) {
      if (const std::string reason = why_not_entered(*entry); !reason.empty()) {
        complain(fmt::format("warning: {} is left out: {}", path.string(), reason));
        entry.disable_recursion_pending();
      }
    } else if (looks_like_picture(path)) {
      pictures.push_back(path.lexically_relative(folder));
    } else {
      ++others;
    }
  }
  if (pictures.empty()) throw Error(folder.string() + ": the folder holds no PNG or JPEG picture");
  if (others > 0) notice(fmt::format("files that are not PNG or JPEG were left out: {}", others));
  std::ranges::sort(pictures);
  return pictures;
}

}  // namespace

Folder::Folder(const Model& model, const fs::path& path, const Arguments& arguments)
    : model_(model), path_(path) {
  if (arguments.inputs.size() != 1 || model.info().inputs.size() != 1)
    throw UsageError("a folder of pictures must be the model's only input");
  pictures_ = find_pictures(path);
  shaped_ = shaped_inputs(model, arguments)[0];
  input_ = choose_preset(model, 0, arguments);
}

void Folder::run(const Session& session, const Consumer& consume) {
  constexpr size_t kDecodedAhead = 2;
  Progress progress("running", pictures_.size());
  std::deque<std::future<Tensor>> decoding;
  for (size_t i = 0; i < pictures_.size(); ++i, progress.advance()) {
    while (decoding.size() <= kDecodedAhead && i + decoding.size() < pictures_.size()) {
      decoding.push_back(std::async(std::launch::async, read_picture, path_ / pictures_[i + decoding.size()],
                                    shaped_, input_.preset));
    }
    std::vector<Tensor> outputs;
    std::string failure;
    try {
      outputs = session.run({decoding.front().get()});
    } catch (const DeviceError&) {
      throw;
    } catch (const Error& error) {
      failure = error.what();
      complain(failure);
      ++failures_;
    }
    decoding.pop_front();
    consume(i, outputs, failure);
  }
}

void Folder::conclude(const Session& session) const {
  notice(fmt::format("ran {} pictures on {} ({})", pictures_.size() - failures_, session.device().info().id,
                     session.device().info().name));
  if (failures_ > 0) fail("{} of {} pictures failed", failures_, pictures_.size());
}

void run_folder(const Model& model, const fs::path& folder, const Arguments& arguments) {
  const fs::path output = arguments.output;
  std::error_code ignored;
  const bool is_folder = !output.empty() && (is_directory(output, ignored) ||
                                             (!output.has_extension() && !exists(output, ignored)));
  (is_folder ? write_pictures : write_rows)(model, folder, arguments);
}

}  // namespace gingham::command
