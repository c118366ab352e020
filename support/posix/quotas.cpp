#include "support/os/quotas.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "support/os/files.h"
#include "support/os/system.h"
#include "support/text.h"

namespace gingham {
namespace fs = std::filesystem;
namespace {

std::vector<std::string> read_lines(const fs::path& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

bool lists(std::string_view names, std::string_view name) {
  return std::ranges::count(split(names, ','), name) > 0;
}

/// The process's group in the hierarchy of version 1 that has this controller or, if that is empty, in the
/// hierarchy of version 2.
std::optional<fs::path> own_group(const fs::path& root, std::string_view controller) {
  // A line is NUMBER:CONTROLLERS:PATH, and the path may hold colons.
  for (const std::string& line : read_lines(root / "proc/self/cgroup")) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() >= 3 && (controller.empty() ? fields[1].empty() : lists(fields[1], controller)))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

/// The folders of the groups whose limits bind the process: its own, and those above it that are mounted.
std::vector<fs::path> group_folders(const fs::path& root, std::string_view controller) {
  std::vector<fs::path> folders;
  for (const std::string& line : read_lines(root / "proc/self/mountinfo")) {
    // The fourth and fifth fields are the group that is mounted and where. The last three are the type of
    // file system, its source and its options.
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 8) continue;
    const bool unified = fields.end()[-3] == "cgroup2";
    if (!unified && !(fields.end()[-3] == "cgroup" && lists(fields.back(), controller))) continue;
    const std::optional<fs::path> group = own_group(root, unified ? "" : controller);
    const fs::path below = group.value_or("").lexically_relative(fields[3]);
    if (below.empty() || *below.begin() == "..") continue;
    folders.push_back(root / fs::path(fields[4]).relative_path());
    for (const fs::path& part : below) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  std::optional<double> least;
  for (const fs::path& folder : group_folders(root, "cpu")) {
    const auto read = [&](const char* name) { return read_line(folder / name).value_or(""); };
    std::string text = read("cpu.max");
    if (text.empty()) text = read("cpu.cfs_quota_us") + ' ' + read("cpu.cfs_period_us");
    // With no limit, the quota is "max" in version 2 and -1 in version 1.
    char* rest = nullptr;
    const double quota = std::strtod(text.c_str(), &rest), period = std::strtod(rest, nullptr);
    if (quota > 0 && period > 0) least = std::min(least.value_or(INFINITY), quota / period);
  }
  return least;
}

int usable_cores() {
  static const double quota = std::ceil(cpu_quota().value_or(INFINITY));
  return static_cast<int>(std::min(quota, static_cast<double>(allowed_cpus().size())));
}

std::string describe_limits() {
  std::string text;
  for (const auto resource :
       {RLIMIT_AS, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_CPU}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    text += fmt::format("{} ", limit.rlim_cur);
  }
  for (const auto& [controller, name] :
       {std::pair{"memory", "memory.max"}, {"memory", "memory.limit_in_bytes"}, {"pids", "pids.max"}}) {
    uint64_t least = UINT64_MAX;
    for (const fs::path& folder : group_folders("/", controller)) {
      const uint64_t most = std::strtoull(read_line(folder / name).value_or("").c_str(), nullptr, 10);
      if (most > 0) least = std::min(least, most);
    }
    text += fmt::format("{} ", least);
  }
  return text;
}

}  // namespace gingham
