#pragma once

#include <fmt/ranges.h>
#include <gingham/gingham.h>

namespace gingham::command {

/// A mistake in the command line itself.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename E = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// The options of all commands. Each command accepts only those that it reads.
struct Arguments {
  std::string model, weights;
  std::vector<std::string> inputs, shapes, replacements;
  std::string output, labels, preprocess, picture_format, emit, graph, trace;
  std::optional<PixelScale> output_scale;
  DeviceOptions device;
  SessionOptions session;
  VerifyOptions verification;
  int runs = 0;
  double tune_seconds = 0;
  bool json = false, automatic = false;
};

void list_devices(const Arguments& arguments);
void setup(const Arguments& arguments);
void inspect(const Arguments& arguments);
void compile(const Arguments& arguments);
void run(const Arguments& arguments);
/// `run` on a folder of pictures.
void run_folder(const Model& model, const std::filesystem::path& folder, const Arguments& arguments);
void bench(const Arguments& arguments);
void verify(const Arguments& arguments);

}  // namespace gingham::command
