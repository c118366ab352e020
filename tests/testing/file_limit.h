#pragma once

#include <sys/resource.h>

#include <csignal>

namespace gingham::testing {

/// Until destroyed, no file of this process or its children grows beyond `bytes`. A write that would fails as
/// on a full disk or, if it is `fatal`, kills the process halfway.
class FileLimit {
 public:
  explicit FileLimit(rlim_t bytes, bool fatal = false)
      : handler_(std::signal(SIGXFSZ, fatal ? SIG_DFL : SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit lower{bytes, before_.rlim_max}, no_core{};
    setrlimit(RLIMIT_FSIZE, &lower);
    if (fatal) setrlimit(RLIMIT_CORE, &no_core);
  }
  FileLimit(const FileLimit&) = delete;
  FileLimit& operator=(const FileLimit&) = delete;
  ~FileLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace gingham::testing
