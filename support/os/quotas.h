#pragma once

#include <filesystem>
#include <optional>
#include <string>

// What a container or `ulimit` allows this process.

namespace gingham {

/// The CPU time that the process's control groups allow it, in cores. Absent if they set no limit. `root`
/// holds proc and sys.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// How many threads the process can keep busy: its CPUs, or its quota rounded up if that is less.
int usable_cores();

/// The limits on memory, files, threads and CPU time, as text that changes when one of them does.
std::string describe_limits();

}  // namespace gingham
