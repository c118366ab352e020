#pragma once

#include <gingham/signature.h>

namespace gingham {

struct KernelReport {
  /// "pointwise", "reduction", "contraction" and so on.
  std::string kind;
  /// The model's layers that were fused into it.
  std::vector<std::string> layers;
  std::string schedule;
  /// The places of the earlier kernels whose results it reads.
  std::vector<int> reads;
  int64_t operations = 0;
  int64_t bytes_moved = 0;
};

/// What a model was compiled to, for one class of input shapes.
struct PlanReport {
  /// In the order of launch. A loop's kernels appear once.
  std::vector<KernelReport> kernels;
  /// With their actual types and shapes, and without names.
  std::vector<TensorInfo> outputs;
  /// The two add up to the peak of device memory. Streamed weights take their turns among the activations.
  int64_t weight_bytes = 0;
  int64_t activation_bytes = 0;
  /// To fit a memory budget: the weights that go to the device anew in each run, and into how many tiles or
  /// parts of a batch the run is cut.
  int64_t streamed_bytes = 0;
  int64_t tiles = 1;
  /// How many plans the session has compiled so far.
  int compilations = 0;
};

/// One stage of compilation as text.
struct Listing {
  std::string file_name;
  std::string text;
};

}  // namespace gingham
