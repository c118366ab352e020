#pragma once

#include <string>
#include <vector>

namespace gingham {

struct ProcessResult {
  /// -1 unless the process exited by itself.
  int status = -1;
  bool timed_out = false;
  /// The description of the signal that ended it, such as "Segmentation fault"; else empty.
  std::string signal;
  std::string out, err;
};

/// Runs a program, found through PATH, on `input`, and kills it after `seconds`. Throws an Error if it cannot
/// start.
ProcessResult run_process(const std::vector<std::string>& arguments, double seconds,
                          std::string_view input = "");

int process_id();

/// For a process that is expected to crash.
void disable_core_dumps();

}  // namespace gingham
