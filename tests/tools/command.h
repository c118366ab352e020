#pragma once

#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/os/files.h"
#include "support/os/process.h"
#include "support/text.h"
#include "testing/scratch.h"

namespace gingham {

using namespace ::testing;
using gingham::testing::ScopedVariable;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

inline const std::string kModel = GINGHAM_SOURCE_DIR "/examples/fashion/model.keras";
inline const std::string kPicture = GINGHAM_SOURCE_DIR "/examples/fashion/sneaker.png";
inline const std::string kLabels = GINGHAM_SOURCE_DIR "/examples/fashion/labels.txt";

/// Runs the built command, with settings of its own.
class CommandTest : public Test {
 protected:
  static ProcessResult gingham(Words words, int status = 0) {
    words.insert(words.begin(), GINGHAM_COMMAND);
    ProcessResult result = run_process(words, 120);
    EXPECT_EQ(result.status, status) << PrintToString(words) << "\n" << result.signal << result.err;
    return result;
  }

  std::string path(const std::string& name) const { return scratch.path() / name; }
  static std::string content(const std::filesystem::path& file) {
    return std::string(as_text(map_file(file).bytes));
  }

  gingham::testing::ScratchFolder scratch;
  ScopedVariable settings{"XDG_CONFIG_HOME", scratch.path()};
  ScopedVariable no_device{"GINGHAM_DEVICE", ""};
};

}  // namespace gingham
