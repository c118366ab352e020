#pragma once

#include <unordered_map>

#include "codegen/program.h"
#include "devices/device.h"

namespace gingham::runtime {

/// The constants on a device. Plans that need the same one share it, and it is freed with the last of them.
class Weights {
 public:
  /// A constant's place; the pointer keeps its block alive.
  struct Slot {
    std::shared_ptr<devices::Buffer> buffer;
    size_t offset = 0;
  };

  explicit Weights(devices::Device& device) : device_(device) {}

  /// A slot for each of the memories that are constants. Those not yet on the device are folded straight into
  /// it, one after another in the order of use.
  std::vector<Slot> acquire(const std::vector<codegen::Program::Memory>& memories, const ir::Limits& limits);
  bool holds(const codegen::Program::Memory& memory) const;

 private:
  struct Entry {
    std::weak_ptr<devices::Buffer> buffer;
    size_t offset = 0;
  };

  devices::Device& device_;
  std::unordered_map<Hash, Entry> entries_;
};

/// Kernels read narrow elements as whole words, and no binding may be empty.
int64_t binding_bytes(int64_t bytes);
/// What a constant takes of its block.
int64_t kept_bytes(int64_t bytes, const ir::Limits& limits);

}  // namespace gingham::runtime
