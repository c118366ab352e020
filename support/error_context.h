#pragma once

#include "support/fail.h"

namespace gingham {

/// Runs `action`, and puts `source` before the message of any error of the user's that lacks it.
template <typename Action>
auto naming(const std::string& source, Action action) {
  try {
    return action();
  } catch (const DeviceError&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    if (source.empty() || std::string_view(error.what()).starts_with(source + ':')) throw;
    fail("{}: {}", source, error.what());
  }
}

}  // namespace gingham
