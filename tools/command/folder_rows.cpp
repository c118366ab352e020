#include "classes.h"
#include "console.h"
#include "destination.h"
#include "folder.h"
#include "inputs.h"
#include "reports.h"

namespace gingham::command {
namespace {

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

void write_rows(const Model& model, const std::filesystem::path& path, const Arguments& arguments) {
  const std::string kind = arguments.output.empty() ? ".csv" : extension(arguments.output);
  if (kind != ".csv" && kind != ".jsonl")
    throw UsageError(
        "for a folder of pictures, the name after -o must end in .csv, .jsonl or, for a folder, /");
  if (arguments.output_scale || !arguments.picture_format.empty())
    throw UsageError("--output-range and --format apply only if -o writes pictures");
  if (!arguments.output.empty()) check_destination(arguments.output, arguments);
  Folder folder(model, path, arguments);
  const Classes classes(arguments);
  const Session session = open_session(model, arguments);

  std::string rows(kind == ".csv" ? kCsvHeading : "");
  std::exception_ptr fatal;
  try {
    folder.run(session, [&](size_t i, const std::vector<Tensor>& outputs, const std::string& error) {
      Result result{folder.pictures()[i].string(), error, outputs};
      if (const auto found = error.empty() ? classes.find(outputs) : std::nullopt) {
        const Tensor& scores = outputs[*found];
        if (scores.size() == scores.shape().back()) result.best = Classes::best(scores, 0, 1)[0];
      }
      rows += kind == ".csv" ? csv_row(result, classes) : json_row(result, classes, model);
    });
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
  folder.conclude(session);
}

}  // namespace gingham::command
