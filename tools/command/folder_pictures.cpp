#include <set>

#include "destination.h"
#include "folder.h"
#include "inputs.h"

namespace gingham::command {
namespace fs = std::filesystem;
namespace {

/// Each picture's own name with the new ending. Where two would then be alike, even in all but case, the one
/// that had that ending keeps its name, and the other has the new ending added to its old one.
std::vector<fs::path> result_names(const std::vector<fs::path>& pictures, const std::string& ending) {
  std::vector<fs::path> names(pictures.size());
  std::set<std::string> taken;
  const auto take = [&](const fs::path& name) { return taken.insert(lower_case(name.string())).second; };
  for (const bool has_ending : {true, false}) {
    for (size_t i = 0; i < pictures.size(); ++i) {
      const fs::path& picture = pictures[i];
      if ((picture.extension() == ending) != has_ending) continue;
      names[i] = fs::path(picture).replace_extension(ending);
      for (int tries = 1; !take(names[i]); ++tries)
        names[i] = picture.string() + (tries > 1 ? fmt::format("-{}", tries) : "") + ending;
    }
  }
  return names;
}

void refuse_to_overwrite(const Folder& folder, const fs::path& results, const std::vector<fs::path>& names) {
  std::error_code ignored;
  if (equivalent(folder.path(), results, ignored))
    fail<UsageError>("{} is the folder of the inputs; write to another", results.string());
  std::set<fs::path> sources;
  for (const fs::path& picture : folder.pictures())
    sources.insert(canonical(folder.path() / picture, ignored));
  for (const fs::path& name : names) {
    if (const fs::path old = canonical(results / name, ignored); !old.empty() && sources.contains(old)) {
      fail<UsageError>("{} is one of the command's inputs; write to a folder outside {}",
                       (results / name).string(), folder.path().string());
    }
  }
}

}  // namespace

void write_pictures(const Model& model, const fs::path& path, const Arguments& arguments) {
  if (const size_t count = model.info().outputs.size(); count != 1)
    fail("{}: the model has {} outputs, and a picture holds one", model.source(), count);
  if (!arguments.labels.empty()) throw UsageError("--labels does not apply if -o writes pictures");
  Folder folder(model, path, arguments);
  const fs::path results = arguments.output;
  const std::vector<fs::path> names =
      result_names(folder.pictures(), arguments.picture_format == "jpg" ? ".jpg" : ".png");
  refuse_to_overwrite(folder, results, names);
  const PixelScale scale = choose_output_scale(model, folder.input(), arguments);
  const Session session = open_session(model, arguments);
  make_folder(results);
  folder.run(session, [&](size_t i, const std::vector<Tensor>& outputs, const std::string& error) {
    if (!error.empty()) return;
    const fs::path file = results / names[i];
    make_folder(file.parent_path());
    write_picture(file, outputs[0], scale);
  });
  folder.conclude(session);
}

}  // namespace gingham::command
