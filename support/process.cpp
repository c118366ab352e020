#include "support/process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/descriptor.h"
#include "support/fail.h"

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
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0));
  return text;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& arguments, double seconds, std::string_view input) {
  const Descriptor in(memfd_create("in", MFD_CLOEXEC));
  if (pwrite(in, input.data(), input.size(), 0) != input.size())
    fail("{}: cannot pass its input", arguments[0]);
  const Descriptor out(memfd_create("out", MFD_CLOEXEC)), err(memfd_create("err", MFD_CLOEXEC));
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
  } else {
    result.status = WEXITSTATUS(status);
  }
  result.out = content(out);
  result.err = content(err);
  return result;
}

int process_id() { return getpid(); }

void disable_core_dumps() {
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);
}

}  // namespace gingham
