#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "classes.h"
#include "console.h"
#include "inputs.h"
#include "json.h"

namespace gingham::command {
namespace fs = std::filesystem;
namespace {

/// Files below the folder that are named as pictures or are pictures, sorted. Hidden ones are left out.
std::vector<fs::path> find_pictures(const fs::path& folder) {
  std::vector<fs::path> pictures;
  size_t others = 0;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory()) {
      const std::string kind = extension(path);
      bool picture = kind == ".png" || kind == ".jpg" || kind == ".jpeg";
      try {
        picture = picture || is_picture(path);
      } catch (const Error&) {
        picture = false;
      }
      picture ? pictures.push_back(path) : void(++others);
    }
  }
  if (pictures.empty()) throw Error(folder.string() + ": the folder holds no PNG or JPEG picture");
  if (others > 0) notice(fmt::format("files that are not PNG or JPEG were left out: {}", others));
  std::ranges::sort(pictures);
  return pictures;
}

/// Quoted, and kept from being a formula in a spreadsheet.
std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// The row for one picture.
struct Result {
  std::string file, error;
  std::vector<Tensor> outputs;
  /// If an output is one row of scores.
  std::optional<std::pair<int64_t, double>> best;
};

constexpr std::string_view kCsvHeading = "file,class,label,score,values,error\n";

std::string csv_row(const Result& result, const Classes& classes) {
  if (result.best) {
    const auto [index, score] = *result.best;
    return fmt::format("{},{},{},{:.9g},,\n", csv_text(result.file), index,
                       classes.labelled() ? csv_text(classes.label(index)) : "", score);
  }
  std::vector<double> values;
  for (const Tensor& output : result.outputs) {
    for (int64_t i = 0; i < output.size(); ++i) values.push_back(output.real(i));
  }
  return fmt::format("{},,,,{:.9g},{}\n", csv_text(result.file), fmt::join(values, " "),
                     result.error.empty() ? "" : csv_text(result.error));
}

std::string json_row(const Result& result, const Classes& classes, const Model& model) {
  Json row{{"file", result.file}};
  if (!result.error.empty()) row["error"] = result.error;
  if (result.best) {
    row["class"] = result.best->first;
    if (classes.labelled()) row["label"] = classes.label(result.best->first);
    row["score"] = result.best->second;
  }
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const Tensor& output = result.outputs[i];
    Json values = Json::array();
    for (int64_t j = 0; j < output.size(); ++j)
      values.push_back(is_float(output.dtype()) ? Json(output.real(j)) : Json(output.integer(j)));
    row["outputs"].push_back(
        {{"name", model.info().outputs[i].name}, {"shape", output.shape()}, {"values", std::move(values)}});
  }
  return to_text(row, -1);
}

}  // namespace

void run_folder(const Arguments& arguments) {
  constexpr size_t kDecodedAhead = 2;
  const std::string kind = arguments.output.empty() ? ".csv" : extension(arguments.output);
  if (kind != ".csv" && kind != ".jsonl")
    throw UsageError("for a folder of pictures, the name after -o must end in .csv or .jsonl");
  if (!arguments.output.empty()) check_destination(arguments.output, arguments);
  const Model model = load_model(arguments);
  if (arguments.inputs.size() != 1 || model.info().inputs.size() != 1)
    throw UsageError("a folder of pictures must be the model's only input");
  const fs::path folder = split_input(model, arguments.inputs[0]).second;
  const std::vector<fs::path> pictures = find_pictures(folder);
  const TensorInfo input = shaped_inputs(model, arguments)[0];
  const Classes classes(arguments);
  const Preprocess preset = announce_preset(arguments);
  const Session session = open_session(model, arguments);

  std::string rows(kind == ".csv" ? kCsvHeading : "");
  size_t failures = 0;
  std::exception_ptr fatal;
  try {
    Progress progress("running", pictures.size());
    std::deque<std::future<Tensor>> decoding;
    for (size_t i = 0; i < pictures.size(); ++i, progress.advance()) {
      while (decoding.size() <= kDecodedAhead && i + decoding.size() < pictures.size()) {
        decoding.push_back(
            std::async(std::launch::async, read_picture, pictures[i + decoding.size()], input, preset));
      }
      Result result{pictures[i].lexically_relative(folder).string()};
      try {
        result.outputs = session.run({decoding.front().get()});
      } catch (const DeviceError&) {
        throw;
      } catch (const Error& error) {
        result.error = error.what();
        complain(result.error);
        ++failures;
      }
      decoding.pop_front();
      if (const auto found = result.error.empty() ? classes.find(result.outputs) : std::nullopt) {
        const Tensor& scores = result.outputs[*found];
        if (scores.size() == scores.shape().back()) result.best = Classes::best(scores, 0, 1)[0];
      }
      rows += kind == ".csv" ? csv_row(result, classes) : json_row(result, classes, model);
    }
  } catch (const DeviceError&) {
    fatal = std::current_exception();
  }
  // After a device has failed, the rows so far are kept, but never in place of a whole earlier file.
  arguments.output.empty() ? fmt::print("{}", rows)
                           : write_text(arguments.output + (fatal ? ".partial" : ""), rows);
  if (fatal) std::rethrow_exception(fatal);
  notice(fmt::format("ran {} pictures on {} ({})", pictures.size() - failures, session.device().info().id,
                     session.device().info().name));
  if (failures > 0)
    throw Error(fmt::format("{} of {} pictures failed; their rows say why", failures, pictures.size()));
}

}  // namespace gingham::command
