#pragma once

#include "devices/device.h"

namespace gingham::runtime {

/// A real device, with a function that sees each call and may throw. It gets the bytes of an allocation, or
/// 0.
class FaultyDevice final : public devices::Device {
 public:
  using Hook = std::function<void(size_t)>;
  using Buffer = devices::Buffer;
  using Dispatches = std::span<const devices::Dispatch>;

  FaultyDevice(devices::Device& real, Hook hook) : real_(real), hook_(std::move(hook)) {}

  std::unique_ptr<Buffer> allocate(size_t bytes) override { return after(bytes).allocate(bytes); }
  void write(Buffer& to, size_t at, std::span<const std::byte> bytes) override {
    after().write(to, at, bytes);
  }
  void read(const Buffer& from, size_t at, std::span<std::byte> bytes) override {
    after().read(from, at, bytes);
  }
  void copy(const Buffer& from, size_t from_at, Buffer& to, size_t to_at, size_t length) override {
    after().copy(from, from_at, to, to_at, length);
  }
  void fill(Buffer& to, size_t at, size_t length,
            const std::function<void(std::span<std::byte>)>& produce) override {
    after().fill(to, at, length, produce);
  }
  std::vector<std::unique_ptr<devices::Program>> compile(
      std::span<const devices::KernelSource> sources) override {
    return after().compile(sources);
  }
  std::unique_ptr<devices::Commands> record(Dispatches dispatches) override {
    return after().record(dispatches);
  }
  void submit(devices::Commands& commands) override { after().submit(commands); }
  void wait() override {
    real_.wait();
    hook_(0);
  }
  std::vector<double> time(Dispatches dispatches) override { return after().time(dispatches); }

  const ir::Target& target() const override { return real_.target(); }
  devices::MemoryUse memory_use() const override { return real_.memory_use(); }
  void reset_peak() override { real_.reset_peak(); }
  void release_cached() override { real_.release_cached(); }

 private:
  devices::Device& after(size_t bytes = 0) {
    hook_(bytes);
    return real_;
  }

  devices::Device& real_;
  Hook hook_;
};

}  // namespace gingham::runtime
