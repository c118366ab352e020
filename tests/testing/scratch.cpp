#include "testing/scratch.h"

#include <cstdlib>

#include "support/fail.h"
#include "support/os/files.h"
#include "support/os/system.h"

namespace gingham::testing {
namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "gingham-test-XXXXXX";
  invariant(mkdtemp(pattern.data()) != nullptr, "no scratch folder could be made");
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const fs::path& name, std::string_view content) const {
  fs::create_directories((path_ / name).parent_path());
  write_file(path_ / name, content);
  return path_ / name;
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value)
    : name_(name), before_(environment(name)) {
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (before_) {
    setenv(name_, before_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

}  // namespace gingham::testing
