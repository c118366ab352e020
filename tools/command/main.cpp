#include <gingham/process.h>

#include <CLI/CLI.hpp>

#include "commands.h"
#include "console.h"
#include "pictures.h"

namespace gingham::command {
namespace {

enum Status { kDone, kFailed, kWrongUsage };

/// Unlike CLI::Range, it refuses both ends and NaN.
std::function<std::string(const std::string&)> between(double low, double high) {
  return [=](const std::string& text) {
    const double number = std::atof(text.c_str());
    return number > low && number < high ? "" : fmt::format("'{}' is not between {} and {}", text, low, high);
  };
}

/// The grammar of the command line.
class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", std::string(version()));
    app_.require_subcommand(0, 1);
    app_.footer("`gingham COMMAND --help` has the command's options and an example.");
    add_verbosity(app_);

    CLI::App& devices =
        add("devices", list_devices, "List and test the OpenCL and Vulkan devices", "devices --json");
    add_json(devices);
    add_device(devices);
    add_memory_provider(devices);

    CLI::App& choice =
        add("setup", setup, "Choose a device, test it and save the choice", "setup --device vulkan:0");
    add_device(choice);
    add_memory_provider(choice);
    choice.add_flag("--auto", arguments_.automatic, "Save the automatic choice without asking")
        ->excludes("--device");

    CLI::App& inspection = add("inspect", inspect, "Show a model's layers and the kernels that they become",
                               "inspect model.keras");
    add_model(inspection);
    add_json(inspection);
    add_path(inspection, "--graph", arguments_.graph, "FILE.svg", "Draw the kernels with their fused layers");

    CLI::App& compilation =
        add("compile", compile, "Fill the caches, tune, and write a .gingham file or the generated code",
            "compile model.onnx --tune 60 -o model.gingham");
    add_model(compilation);
    add_path(compilation, "-o,--output", arguments_.output, "FILE.gingham",
             "Write the model and what was tuned as one file");
    add_path(compilation, "--emit", arguments_.emit, "DIR",
             "Write each IR level and each kernel into this folder");
    compilation
        .add_option("--tune", arguments_.tune_seconds,
                    "Time other schedules for about this long, and keep the fastest")
        ->check(between(0, 1e6))
        ->type_name("SECONDS")
        ->excludes("--emit");

    CLI::App& running = add("run", run, "Run a model on arrays, a picture or a folder of pictures",
                            "run resnet50.keras -i cat.jpg --preprocess caffe --labels imagenet.txt");
    add_model(running);
    add_path(running, "-o,--output", arguments_.output, "FILE",
             ".npz, .npy, .png or .jpg; for a folder, .csv, .jsonl or a folder for pictures");
    running
        .add_option_function<std::string>(
            "--output-range",
            [this](const std::string& text) { arguments_.output_scale = parse_scale(text); },
            "The output's values for black and white, or a preset to undo; by default what the model shows")
        ->type_name("BLACK,WHITE");
    running
        .add_option("--format", arguments_.picture_format,
                    "Of the pictures in an output folder; png by default")
        ->transform(CLI::IsMember({"png", "jpg"}, CLI::ignore_case));
    add_path(running, "--labels", arguments_.labels, "FILE", "The names of the classes, one a line");

    CLI::App& timing = add("bench", bench, "Time a model from host input to host output",
                           "bench model.onnx --shape input=8x3x224x224");
    add_model(timing);
    add_json(timing);
    add_path(timing, "--trace", arguments_.trace, "FILE.json", "Write the kernels' times for Perfetto");
    timing.add_option("--runs", arguments_.runs, "Timed runs; without it, as many as take a second")
        ->check(CLI::Range(1, 100'000'000).description(""))
        ->type_name("N");

    CLI::App& checking = add("verify", verify, "Check each kernel, and name the first layer that diverges",
                             "verify model.onnx -i input.npy --device vulkan");
    add_model(checking);
    add_json(checking);
    checking
        .add_option("--samples", arguments_.verification.samples, "Elements of each result; 64 by default")
        ->check(CLI::Range(1, 1'000'000).description(""))
        ->type_name("N");
    checking
        .add_option("--tolerance", arguments_.verification.tolerance,
                    "Of the relative error; 1e-4 by default")
        ->check(between(0, 1))
        ->type_name("X");

    CLI::App& probing = *app_.add_subcommand("probe")->group("");
    probing.add_option("REQUEST", arguments_.device.device)->required();
    probing.add_flag("--experimental", arguments_.device.experimental);
    actions_[&probing] = [](const Arguments& given) {
      std::fputs(answer_probe(given.device.device, given.device.experimental).c_str(), stdout);
    };
  }

  Status execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return kDone;
    } catch (const CLI::ParseError& error) {
      throw UsageError(std::string(error.what()) + "; see --help");
    }
    if (app_.get_subcommands().empty()) {
      std::fputs(app_.help().c_str(), stderr);
      return kWrongUsage;
    }
    start_console(quiet_           ? LogLevel::Warning
                  : verbosity_ > 1 ? LogLevel::Debug
                  : verbosity_ > 0 ? LogLevel::Info
                                   : LogLevel::Notice);
    arguments_.device.probe_command = executable_path();
    actions_.at(app_.get_subcommands().front())(arguments_);
    if (std::fflush(stdout) != 0 || std::ferror(stdout)) throw Error("cannot write to standard output");
    return kDone;
  }

 private:
  using Action = void (*)(const Arguments&);

  CLI::App& add(const char* name, Action action, const char* purpose, const std::string& example) {
    CLI::App& command = *app_.add_subcommand(name, purpose);
    command.footer("Example:\n  gingham " + example);
    add_verbosity(command);
    actions_[&command] = action;
    return command;
  }

  static CLI::Option* add_path(CLI::App& command, const char* name, std::string& value, const char* kind,
                               const char* purpose) {
    const auto present = [](const std::string& text) { return text.empty() ? "the name is empty" : ""; };
    return command.add_option(name, value, purpose)->type_name(kind)->check(present);
  }

  void add_verbosity(CLI::App& command) {
    command.add_flag_function(
        "-v,--verbose", [this](int64_t count) { verbosity_ += count; },
        "Say more; twice for the compiler's decisions");
    command.add_flag("-q,--quiet", quiet_, "Print only results, warnings and errors");
  }

  void add_json(CLI::App& command) { command.add_flag("--json", arguments_.json, "Print JSON"); }

  void add_device(CLI::App& command) {
    command
        .add_option("--device", arguments_.device.device,
                    "opencl:0, vulkan:1, or an API alone for its best device")
        ->type_name("ID");
    command.add_flag("--experimental", arguments_.device.experimental, "Lift the catalog's overrides");
  }

  void add_memory_provider(CLI::App& command) {
    command.add_option("--memory-provider", arguments_.device.memory_provider, "Where free memory is read")
        ->transform(CLI::IsMember(memory_providers(), CLI::ignore_case));
  }

  void add_model(CLI::App& command) {
    add_path(command, "MODEL", arguments_.model, "FILE",
             "A Keras or ONNX model, a .gingham file or a Tile function")
        ->required();
    add_path(command, "--weights", arguments_.weights, "FILE", "The weights of a Keras architecture file");
    command
        .add_option("--custom", arguments_.replacements,
                    "Compute the Keras layers of this name or class with a Tile function")
        ->type_name("NAME=FILE.tile")
        ->allow_extra_args(false);
    command
        .add_option("-i,--input", arguments_.inputs,
                    ".npy, .npz, PNG or JPEG; unnamed files go in the model's order")
        ->type_name("[NAME=]FILE");
    command.add_option("--shape", arguments_.shapes, "Fix an input's free sizes")
        ->type_name("NAME=1x224x224x3");
    command
        .add_option("--preprocess", arguments_.preprocess,
                    "How pixels are scaled; by default as the model shows")
        ->transform(CLI::IsMember(preprocess_names(), CLI::ignore_case));
    add_device(command);
    command.add_option("--target", arguments_.session.target, "Make kernels as for this family")
        ->transform(CLI::IsMember(target_names(), CLI::ignore_case));
    command
        .add_option("--precision", arguments_.session.precision,
                    "How weights and activations are stored; fp32 by default")
        ->transform(CLI::IsMember(precision_names(), CLI::ignore_case));
    const auto set_budget = [this](const std::string& size) {
      try {
        arguments_.session.memory_budget = parse_size(size);
      } catch (const Error& error) {
        throw CLI::ValidationError("--memory-budget", error.what());
      }
    };
    command
        .add_option_function<std::string>(
            "--memory-budget", set_budget,
            "The most device memory to hold, such as 512M; by default what is free")
        ->type_name("SIZE");
    command.add_option("--seed", arguments_.session.seed, "For random operators and made-up inputs")
        ->type_name("N");
  }

  CLI::App app_{"Compiles neural networks, and runs them through OpenCL or Vulkan.", "gingham"};
  std::map<const CLI::App*, Action> actions_;
  Arguments arguments_;
  int64_t verbosity_ = 0;
  bool quiet_ = false;
};

}  // namespace
}  // namespace gingham::command

int main(int argc, char** argv) {
  using namespace gingham::command;
  try {
    return Parser().execute(argc, argv);
  } catch (const UsageError& error) {
    complain(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return kFailed;
}
