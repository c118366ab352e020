#include "cases.h"

#include <gingham/io.h>
#include <zip.h>

#include <set>

#include "frontend/model.h"
#include "ir/reference.h"
#include "support/fail.h"
#include "support/os/files.h"
#include "support/text.h"
#include "testing/scratch.h"

namespace gingham::testing {
namespace fs = std::filesystem;
namespace {

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

fs::path data_folder() { return fs::path(GINGHAM_SOURCE_DIR) / "tests/keras/data"; }

Zip open_zip(const fs::path& path) {
  Zip zip(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!zip) fail("cannot open {}", path.string());
  return zip;
}

std::vector<fs::path> members(const Zip& zip) {
  std::vector<fs::path> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip.get(), 0); ++i)
    names.emplace_back(zip_get_name(zip.get(), i, 0));
  return names;
}

}  // namespace

std::vector<std::string> keras_case_names() {
  std::set<std::string> names;
  for (const fs::path& file : fs::directory_iterator(data_folder())) {
    for (const fs::path& member : members(open_zip(file))) names.insert(file.stem() / *member.begin());
  }
  return {names.begin(), names.end()};
}

fs::path keras_case(const std::string& name) {
  static const ScratchFolder scratch;
  const fs::path release = fs::path(name).parent_path(), folder = scratch.path() / name;
  if (fs::exists(folder)) return folder;
  const Zip zip = open_zip(data_folder() / (release.string() + ".zip"));
  for (const fs::path& member : members(zip)) {
    if (*member.begin() != folder.filename()) continue;
    zip_stat_t status;
    zip_stat(zip.get(), member.c_str(), 0, &status);
    std::string content(status.size, '\0');
    zip_file_t* file = zip_fopen(zip.get(), member.c_str(), 0);
    invariant(file && zip_fread(file, content.data(), content.size()) == content.size(), "a case is damaged");
    zip_fclose(file);
    scratch.write(release / member, content);
  }
  return folder;
}

std::vector<Tensor> read_numbered(const fs::path& folder, const std::string& stem, int run) {
  std::vector<Tensor> tensors;
  while (true) {
    const fs::path file =
        folder / fmt::format("{}_{}{}.npy", stem, tensors.size(), run > 0 ? fmt::format(".{}", run) : "");
    if (!fs::exists(file)) return tensors;
    tensors.push_back(read_tensor(file));
  }
}

std::string read_text(const fs::path& file) { return std::string(as_text(map_file(file).bytes)); }

std::vector<Tensor> evaluate(const Model& model, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> fitted = model.fit_inputs(inputs);
  ir::Trace trace(fitted);
  return ir::evaluate(trace.graph(model.definition().lower(trace)), fitted);
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InternalError&) {
    return "an internal error";
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace gingham::testing
