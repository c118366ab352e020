// Runs cases as cases.py writes them, and prints a line for each that does not pass.
// Usage: onnx_cases DEVICE PERCENT FOLDER.... That share must pass, and none may fail. DEVICE may be
// "reference".

#include <fmt/core.h>
#include <gingham/gingham.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

#include "frontend/model.h"
#include "ir/reference.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

namespace fs = std::filesystem;
using Tensors = std::vector<Tensor>;

Tensors read_numbered(const fs::path& folder, std::string_view prefix) {
  Tensors tensors;
  for (fs::path file; exists(file = folder / fmt::format("{}_{}.npy", prefix, tensors.size()));) {
    tensors.push_back(read_tensor(file));
  }
  return tensors;
}

Tensors on_reference(const Model& model, Tensors inputs) {
  ir::Trace trace(inputs);
  const ir::Graph graph = trace.graph(model.definition().lower(trace));
  for (const auto& state : trace.states()) inputs.push_back(state.initial);
  Tensors outputs = ir::evaluate(graph, inputs);
  outputs.resize(model.info().outputs.size());
  return outputs;
}

struct Outcome {
  /// Imprecise: some element misses the case's tolerance, but the tensor as a whole is right to within
  /// rounding. It does not count as passed.
  enum Kind { Passed, Imprecise, Refused, Failed } kind = Passed;
  std::string detail;
};

Outcome compare(const Tensor& got, const Tensor& want, const fs::path& folder) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return {Outcome::Failed, fmt::format("{} {} instead of {} {}", name(got.dtype()), to_string(got.shape()),
                                         name(want.dtype()), to_string(want.shape()))};
  }
  std::string measure = "norm";
  double relative = 1e-4, absolute = 0;
  std::ifstream(folder / "tolerance.txt") >> measure >> relative >> absolute;
  const bool real = is_float(want.dtype());
  const double error = testing::relative_error(got, want);
  if (measure == "norm" && real) {
    return error <= relative ? Outcome{}
                             : Outcome{Outcome::Failed, fmt::format("relative error {:.3g}", error)};
  }
  for (int64_t i = 0; i < want.size(); ++i) {
    const double a = got.real(i), b = want.real(i);
    const bool close = std::isfinite(b) ? std::abs(a - b) <= absolute + relative * std::abs(b)
                                        : a == b || (std::isnan(a) && std::isnan(b));
    if (real ? close : got.integer(i) == want.integer(i)) continue;
    const double rounding = want.dtype() == DType::Float16 ? 1e-3 : 1e-6;
    return {real && error <= rounding ? Outcome::Imprecise : Outcome::Failed,
            fmt::format("element {} is {:.9g} instead of {:.9g}; relative error {:.3g}", i, a, b, error)};
  }
  return {};
}

/// Feeds each best token back in, with the cache staying on the device. `inputs` are the prompt and an empty
/// cache.
Outcome decode_greedily(const Session& session, const Tensors& inputs, const Tensor& tokens) {
  std::vector<std::variant<Tensor, DeviceTensor>> next{inputs[0]};
  std::map<std::string, DeviceTensor> cache;
  for (size_t i = 1; i < inputs.size(); ++i) {
    const DeviceTensor tensor(session.device(), inputs[i]);
    next.emplace_back(tensor);
    cache.emplace(session.model().info().outputs[i].name, tensor);
  }
  for (int64_t i = 0; i < tokens.size(); ++i) {
    const Tensor logits = session.run_on_device(next, cache)[0];
    const auto scores = logits.values<float>().last(logits.shape().back());
    const int64_t best = std::ranges::max_element(scores) - scores.begin();
    if (best != tokens.integer(i)) {
      return {Outcome::Failed, fmt::format("token {} is {} instead of {}", i, best, tokens.integer(i))};
    }
    next[0] = Tensor({1, 1}, std::vector{best});
  }
  return {};
}

Outcome check(const fs::path& folder, const std::optional<Device>& device) try {
  const Model model = load(folder / "model.onnx");
  const Tensors inputs = read_numbered(folder, "input"), want = read_numbered(folder, "expected");
  std::optional<Session> session;
  if (device) session.emplace(model, std::vector{*device});
  const Tensors got = session ? session->run(inputs) : on_reference(model, inputs);
  if (got.size() != want.size()) return {Outcome::Failed, fmt::format("there are {} outputs", got.size())};
  Outcome worst;
  for (size_t i = 0; i < want.size(); ++i) {
    const Outcome found = compare(got[i], want[i], folder);
    if (found.kind > worst.kind) worst = {found.kind, fmt::format("output {}: {}", i, found.detail)};
  }
  if (worst.kind != Outcome::Passed || !session || !exists(folder / "tokens.npy")) return worst;
  return decode_greedily(*session, inputs, read_tensor(folder / "tokens.npy"));
} catch (const std::exception& error) {
  const std::string message = error.what();
  const bool refused = typeid(error) == typeid(Error) && message.find("not supported") != std::string::npos;
  return {refused ? Outcome::Refused : Outcome::Failed, message};
}

bool run_cases(const std::string& device_name, size_t percent, std::span<char*> folders) {
  constexpr std::array kWords{"passed", "imprecise", "refused", "FAILED"};
  std::optional<Device> device;
  if (device_name != "reference") device.emplace(DeviceOptions{.device = device_name});
  std::array<size_t, kWords.size()> counts{};
  for (const fs::path folder : folders) {
    const Outcome outcome = check(folder, device);
    ++counts[outcome.kind];
    if (outcome.kind == Outcome::Passed) continue;
    fmt::print("{} {}: {}\n", kWords[outcome.kind], folder.filename().string(), outcome.detail);
    std::fflush(stdout);
  }
  fmt::print("{}: {} passed, {} imprecise, {} refused, {} failed\n", device_name, counts[0], counts[1],
             counts[2], counts[3]);
  return counts[Outcome::Failed] == 0 && counts[Outcome::Passed] * 100 >= folders.size() * percent;
}

}  // namespace
}  // namespace gingham

int main(int count, char** arguments) {
  if (count < 4) {
    fmt::print(stderr, "usage: onnx_cases DEVICE PERCENT FOLDER...\n");
    return 2;
  }
  gingham::set_log_level(gingham::LogLevel::Warning);
  return gingham::run_cases(arguments[1], std::stoul(arguments[2]), std::span(arguments, count).subspan(3))
             ? 0
             : 1;
}
