#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "classes.h"
#include "console.h"
#include "destination.h"
#include "inputs.h"
#include "json.h"

namespace gingham::command {
namespace fs = std::filesystem;
namespace {

/// By its name or its content. One that is named so gets a row even if it cannot be read.
bool looks_like_picture(const fs::path& path) try {
  const std::string kind = extension(path);
  return kind == ".png" || kind == ".jpg" || kind == ".jpeg" || is_picture(path);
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

/// Sorted. Hidden files and folders are left out.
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
      pictures.push_back(path);
    } else {
      ++others;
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

/// With all the digits that its type has.
std::string value_text(const Tensor& tensor, int64_t position) {
  if (!is_float(tensor.dtype())) return std::to_string(tensor.integer(position));
  return fmt::format("{:.{}g}", tensor.real(position), tensor.dtype() == DType::Float64 ? 17 : 9);
}

std::string csv_row(const Result& result, const Classes& classes) {
  std::string best = ",,";
  if (result.best) {
    const auto [index, score] = *result.best;
    best =
        fmt::format("{},{},{:.9g}", index, classes.labelled() ? csv_text(classes.label(index)) : "", score);
  }
  // Only labels tell scores of classes from any other vector, such as an embedding.
  std::vector<std::string> values;
  if (!result.best || !classes.labelled()) {
    for (const Tensor& output : result.outputs) {
      for (int64_t i = 0; i < output.size(); ++i) values.push_back(value_text(output, i));
    }
  }
  return fmt::format("{},{},{},{}\n", csv_text(result.file), best, fmt::join(values, " "),
                     result.error.empty() ? "" : csv_text(printable(result.error)));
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

void run_folder(const Model& model, const fs::path& folder, const Arguments& arguments) {
  constexpr size_t kDecodedAhead = 2;
  const std::string kind = arguments.output.empty() ? ".csv" : extension(arguments.output);
  if (kind != ".csv" && kind != ".jsonl")
    throw UsageError("for a folder of pictures, the name after -o must end in .csv or .jsonl");
  if (!arguments.output.empty()) check_destination(arguments.output, arguments);
  if (arguments.inputs.size() != 1 || model.info().inputs.size() != 1)
    throw UsageError("a folder of pictures must be the model's only input");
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
  if (arguments.output.empty()) {
    fmt::print("{}", rows);
  } else {
    const std::string file = arguments.output + (fatal ? ".partial" : "");
    write_text(file, rows);
    if (fatal) complain("the rows so far are in " + file);
  }
  if (fatal) std::rethrow_exception(fatal);
  notice(fmt::format("ran {} pictures on {} ({})", pictures.size() - failures, session.device().info().id,
                     session.device().info().name));
  if (failures > 0)
    throw Error(fmt::format("{} of {} pictures failed; their rows say why", failures, pictures.size()));
}

}  // namespace gingham::command
