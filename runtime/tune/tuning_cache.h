#pragma once

#include <gingham/signature.h>

#include "codegen/schedule/ranking.h"

// The schedules that tuning found best. As text, each is a line: a stage's key in hex, a space, a schedule.

namespace gingham::runtime {

/// False for one that needs a library which is not installed.
bool is_available(std::string_view schedule);

/// Those of one model on one kind of device, in the user's cache.
class TuningCache {
 public:
  /// `shipped` came with the model, for any devices; the cache overrides it. `device` is the device's name.
  TuningCache(const ModelInfo& model, std::string_view shipped, std::string_view device,
              const ir::Target& target);

  /// For the compiler. It follows add().
  const std::shared_ptr<codegen::ScheduleChoices>& choices() const { return choices_; }

  /// Takes these in, and stores all in the cache.
  void add(const std::map<Hash, std::string>& found);

  std::string text() const;

 private:
  std::shared_ptr<codegen::ScheduleChoices> choices_ = std::make_shared<codegen::ScheduleChoices>();
  Hash entry_;
};

}  // namespace gingham::runtime
