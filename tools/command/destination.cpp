#include "destination.h"

namespace gingham::command {
namespace fs = std::filesystem;

void check_place(const fs::path& path) {
  std::error_code ignored;
  if (is_directory(path, ignored)) fail("{}: cannot write: it is a folder", path.string());
  if (path.has_parent_path() && !is_directory(path.parent_path(), ignored)) {
    fail("{}: cannot write: there is no folder {}", path.string(), path.parent_path().string());
  }
}

void check_destination(const fs::path& path, const Arguments& arguments) {
  check_place(path);
  std::vector<std::string> sources{arguments.model, arguments.weights, arguments.labels};
  for (const std::string& input : arguments.inputs)
    sources.insert(sources.end(), {input, input.substr(input.find('=') + 1)});
  for (const std::string& text : arguments.replacements) sources.push_back(text.substr(text.find('=') + 1));
  for (const std::string& source : sources) {
    if (std::error_code ignored; is_regular_file(path, ignored) && equivalent(path, source, ignored)) {
      fail<UsageError>("{} is one of the command's inputs; write to another file", path.string());
    }
  }
}

void make_folder(const fs::path& path) {
  if (std::error_code error; !create_directories(path, error) && error)
    fail("{}: cannot make the folder: {}", path.string(), error.message());
}

std::string extension(const fs::path& path) { return lower_case(path.extension().string()); }

}  // namespace gingham::command
