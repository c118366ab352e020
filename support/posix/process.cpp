#include "support/os/process.h"

#include <dlfcn.h>
#include <gingham/process.h>
#include <link.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/fail.h"
#include "support/os/files.h"
#include "support/posix/descriptor.h"

namespace gingham {
namespace {

/// Whether the child ended within `seconds`.
bool reap(pid_t child, int& status, double seconds) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::string content(int file) {
  std::string text(std::max<off_t>(lseek(file, 0, SEEK_END), 0), '\0');
  size_t size = 0;
  for (ssize_t count = 0;
       (count = pread(file, &text[size], text.size() - size, static_cast<off_t>(size))) > 0;)
    size += count;
  text.resize(size);
  return text;
}

void lower_limit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  if (setrlimit(resource, &limit) != 0)
    fail("cannot set a limit: {}", std::generic_category().message(errno));
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& arguments, double seconds,
                          std::span<const std::byte> input) {
  const Descriptor in = file_holding(input), out = memory_file({}), err = memory_file({});
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("{}: cannot start: {}", arguments[0], std::generic_category().message(error));

  ProcessResult result;
  int status = 0;
  if (!reap(child, status, seconds)) {
    result.timed_out = true;
    kill(child, SIGKILL);
    reap(child, status, 1);  // A process stuck in a driver may outlast even that signal.
  } else if (WIFSIGNALED(status)) {
    result.signal = strsignal(WTERMSIG(status));
    constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    result.crashed = std::ranges::count(kFaults, WTERMSIG(status)) > 0;
  } else {
    result.status = WEXITSTATUS(status);
  }
  result.out = content(out);
  result.err = content(err);
  return result;
}

std::filesystem::path helper_program(std::string_view name) {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&helper_program), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  std::array<char, PATH_MAX> folder{};
  if (object && *object->l_name && dlinfo(object, RTLD_DI_ORIGIN, folder.data()) == 0)
    return std::filesystem::path(folder.data()) / name;
  // Tests and benchmarks hold this code themselves.
  return executable_path().parent_path() / "../lib" / name;
}

void confine_process(int64_t cpu_seconds, int64_t more_bytes) {
  disable_core_dumps();
  lower_limit(RLIMIT_CPU, cpu_seconds);
  if (const auto pages = read_line("/proc/self/statm"))
    lower_limit(RLIMIT_AS, std::stoll(*pages) * getpagesize() + more_bytes);
  lower_limit(RLIMIT_NOFILE, 0);
}

std::filesystem::path executable_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

void on_next_interrupt(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler ? handler : SIG_DFL;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

int process_id() { return getpid(); }

void disable_core_dumps() { lower_limit(RLIMIT_CORE, 0); }

}  // namespace gingham
