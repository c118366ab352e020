#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace gingham {

struct ProcessResult {
  /// -1 unless the process exited by itself.
  int status = -1;
  bool timed_out = false;
  /// The description of the signal that ended it, such as "Segmentation fault"; else empty.
  std::string signal;
  /// Whether the signal was for a fault of its own, rather than sent from outside or for a limit.
  bool crashed = false;
  std::string out, err;
};

/// Runs a program, found through PATH, on `input`, and kills it after `seconds`. Throws an Error if it cannot
/// start.
ProcessResult run_process(const std::vector<std::string>& arguments, double seconds,
                          std::span<const std::byte> input = {});

/// The path of a helper program that is installed beside the library.
std::filesystem::path helper_program(std::string_view name);

/// Limits this process to that much CPU time and that much more memory, and forbids it to open files.
void confine_process(int64_t cpu_seconds, int64_t more_bytes);

int process_id();

/// For a process that is expected to crash.
void disable_core_dumps();

}  // namespace gingham
