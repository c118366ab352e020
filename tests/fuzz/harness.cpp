#include "harness.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "frontend/gingham_file/record.h"
#include "ir/build.h"
#include "support/fail.h"
#include "support/os/system.h"
#include "support/text.h"
#include "testing/scratch.h"

namespace gingham::fuzz {
namespace {

constexpr double kMostPoints = 20'000;

double points(const ir::Dims& shape) {
  double count = 1;
  for (const int64_t size : ir::size_hint(shape)) count *= static_cast<double>(std::max<int64_t>(size, 1));
  return count;
}

/// A model may rightly compute for hours before a size is known. That would be no finding.
class ThriftyTrace : public ir::Trace {
 public:
  using Trace::Trace;

  ir::Values call_host(const std::string& name, const ir::HostFunction& function,
                       const ir::Values& operands) override {
    require_cheap(operands);
    return Trace::call_host(name, function, operands);
  }

 private:
  std::vector<ir::Expr> observe(const ir::Value& value) override {
    require_cheap({value});
    return Trace::observe(value);
  }

  void require_cheap(ir::Values values, double repeats = 1) const {
    values.insert(values.end(), inputs().begin(), inputs().end());
    for (const auto& node : ir::topological_order(values)) {
      const ir::Value value(node);
      double work = 1;
      for (const ir::TensorType& type : node->types) work = std::max(work, points(type.shape));
      if (const auto* compute = value.as<ir::Compute>()) work *= points(ir::extents(compute->reduced));
      if (const auto* scatter = value.as<ir::Scatter>()) work += points(ir::extents(scatter->axes));
      if (work * repeats > kMostPoints) fail("too costly to evaluate");
      if (const auto* loop = value.as<ir::Loop>())
        require_cheap(loop->body.outputs, repeats * points({loop->step.extent()}));
      if (const auto* branch = value.as<ir::If>()) {
        require_cheap(branch->yes.outputs, repeats);
        require_cheap(branch->no.outputs, repeats);
      }
    }
  }
};

/// In the form that gingham.cpp takes.
void save_as_seed(const frontend::Model& model, const std::filesystem::path& folder) {
  frontend::gingham_file::Data data;
  std::string seed;
  protozero::pbf_writer message(seed);
  message.add_bytes(1, frontend::gingham_file::encode(frontend::gingham_file::record_of(model, data), data));
  for (const SharedBytes& blob : data.blobs()) message.add_bytes(2, std::string(as_text(blob.bytes)));
  write_file(folder / std::to_string(hash_text(seed).low), seed);
}

}  // namespace

void lower(const frontend::Model& model) {
  constexpr int64_t kFreeSize = 5;
  const auto symbols = std::make_shared<ir::Symbols>();
  const ir::Expr free = symbols->add(kFreeSize, 2);
  ir::Values inputs;
  std::vector<Tensor> tensors;
  for (const TensorInfo& input : model.info.inputs) {
    ir::Dims dims;
    for (const int64_t size : input.shape.value_or(Shape{-1, 3})) dims.push_back(size < 0 ? free : size);
    inputs.push_back(ir::input(input.name, {input.dtype, dims}));
    Tensor& tensor = tensors.emplace_back();
    if (points(dims) > kMostPoints) continue;
    tensor = Tensor(input.dtype, ir::size_hint(dims));
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_integer(i, 1);
  }
  ThriftyTrace trace(inputs, tensors);
  ir::verify(trace.graph(model.lower(trace)));
  if (const auto folder = environment("GINGHAM_FUZZ_SEEDS")) save_as_seed(model, *folder);
}

std::filesystem::path scratch_file(std::string_view content) {
  static const testing::ScratchFolder folder;
  return folder.write("input", content);
}

}  // namespace gingham::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    gingham::fuzz::try_input({data, size});
  } catch (const gingham::InternalError&) {
    throw;
  } catch (const gingham::Error&) {
    return 0;
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, unsigned seed) {
  gingham::fuzz::Random random(seed);
  const std::string input(data, size);
  return (random() % 8 == 0 ? gingham::fuzz::mutate_bytes(input) : gingham::fuzz::mutate(input, random))
      .copy(data, room);
}
