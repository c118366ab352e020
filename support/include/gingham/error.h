#pragma once

#include <gingham/export.h>

#include <stdexcept>

namespace gingham {

/// Base of every failure. The message names the cause and, where there is one, the remedy.
class GINGHAM_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device or its driver failed, or no device can be used.
class GINGHAM_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A fault in Gingham itself, rather than in the model, the input or the device.
class GINGHAM_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace gingham
