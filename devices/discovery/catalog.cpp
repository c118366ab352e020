#include "devices/discovery/catalog.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "devices/discovery/xml.h"
#include "support/fail.h"
#include "support/os/files.h"
#include "support/os/system.h"
#include "support/text.h"

namespace gingham::devices {
namespace {

constexpr std::string_view kBuiltIn =
#include "catalog.inc"
    ;

#if defined(__x86_64__) || defined(__i386__)
constexpr const char* kNarrowestCpu = "cpu-sse";
#else
constexpr const char* kNarrowestCpu = "cpu-neon";
#endif

/// What is assumed of an integrated GPU whose driver does not count them.
constexpr int kIntegratedUnits = 3;
/// What one lane does in 100 ms at 1.25 GHz, in a kernel that reaches 40% of the peak.
constexpr int64_t kWorkOfLane = 100'000'000;

/// The first dotted number in the text: {22, 3, 6} for "Mesa 22.3.6 (LLVM 15.0.6)".
std::vector<int> parse_version(std::string_view text) {
  std::vector<int> parts;
  text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
  for (const std::string_view piece : split(text, '.')) {
    int number = 0;
    const auto [end, error] = std::from_chars(piece.data(), piece.data() + piece.size(), number);
    if (error == std::errc{}) parts.push_back(number);
    if (error != std::errc{} || end != piece.data() + piece.size()) break;
  }
  return parts;
}

/// Whether `patterns` is empty, or one of its |-separated pieces occurs in the text, in either case.
bool mentions(std::string_view text, std::string_view patterns) {
  return patterns.empty() || std::ranges::any_of(split(patterns, '|'), [&](std::string_view pattern) {
           return lower_case(text).find(lower_case(pattern)) != std::string::npos;
         });
}

bool& feature(ir::Features& features, std::string_view name) {
  if (name == "fp16") return features.fp16;
  if (name == "fp64") return features.fp64;
  if (name == "int64") return features.int64;
  return name == "subgroups" ? features.subgroups : features.matrix_units;
}

std::string default_family(const Description& device) {
  if (device.type != Type::Cpu) return "generic-gpu";
  const int width = device.target.family.vector_width;
  return width >= 16 ? "cpu-avx512" : width >= 8 ? "cpu-avx2" : kNarrowestCpu;
}

/// How many of what a GPU's driver counts make one ir::ComputeUnit.
int counts_per_unit(const Description& device, std::string_view family) {
  const bool vendors_opencl = device.api == Api::OpenCL && !mentions(device.driver, "rusticl");
  // Intel's own driver counts execution units, and Rusticl the subslices that hold them.
  if (device.vendor == "Intel") return vendors_opencl ? 16 : 1;
  // Only AMD's own OpenCL counts work-group processors. The others count their halves.
  return family.starts_with("amd-rdna") && !vendors_opencl ? 2 : 1;
}

/// The named family, with the numbers that are known of the device itself.
ir::Target complete(const Description& device, std::string_view family) {
  ir::Target target = retarget(device.target, family);
  const auto prefer = [](auto& number, auto known) { number = known > 0 ? known : number; };
  prefer(target.family.compute_units, device.target.family.compute_units);
  prefer(target.family.subgroup_size, device.target.family.subgroup_size);
  prefer(target.family.registers, device.target.family.registers);
  if (device.type == Type::Cpu) {
    prefer(target.family.l1_bytes, cpu_cache_bytes(1));
    prefer(target.family.l2_bytes, cpu_cache_bytes(2));
    return target;
  }
  int& units = target.family.compute_units;
  if (const int each = counts_per_unit(device, family); device.target.family.compute_units > 0) {
    units = std::max(1, (units + each / 2) / each);
  } else if (device.type == Type::Integrated) {
    units = kIntegratedUnits;
  }
  target.limits.submission_work = kWorkOfLane * units * target.family.unit.lanes;
  return target;
}

}  // namespace

std::string_view name(Tier tier) {
  return tier == Tier::Supported ? "supported" : tier == Tier::Experimental ? "experimental" : "unusable";
}

Catalog::Catalog() { add("the built-in catalog", kBuiltIn); }

Catalog Catalog::with_user_rules() {
  Catalog catalog;
  const std::filesystem::path path = config_folder() / "catalog.xml";
  if (std::error_code ignored; exists(path, ignored))
    catalog.add(path.string(), as_text(map_file(path).bytes));
  return catalog;
}

void Catalog::add(std::string file_name, std::string_view xml) {
  const XmlFile file(std::move(file_name), xml, "catalog");
  for (const XmlFile::Element* element : file.children(file.root(), {"rule"})) {
    file.allow_attributes(*element, {"api", "type", "vendor", "driver", "name", "except", "since", "before",
                                     "tier", "target", "disable", "loop-iterations", "reason"});
    const auto get = [&](const char* name, XmlFile::Names choices = {}) {
      return file.attribute(*element, name, choices);
    };
    const auto version = [&](const char* name) {
      std::vector<int> parts = parse_version(get(name));
      if (parts.empty() && !get(name).empty())
        file.reject(*element, fmt::format("{} must be a version, such as 22.3", name));
      return parts;
    };
    Rule rule{
        .api = get("api", {"opencl", "vulkan"}),
        .type = get("type", {"gpu", "discrete", "integrated", "cpu"}),
        .vendor = get("vendor"),
        .driver = get("driver"),
        .name = get("name"),
        .except = get("except"),
        .since = version("since"),
        .before = version("before"),
        .tier = get("tier", {"supported", "experimental", "unusable"}),
        .target = get("target"),
        .disable = get("disable", {"fp16", "fp64", "int64", "subgroups", "matrix-units"}),
        .reason = get("reason"),
    };
    if (element->QueryInt64Attribute("loop-iterations", &rule.loop_iterations) ==
        tinyxml2::XML_WRONG_ATTRIBUTE_TYPE) {
      file.reject(*element, "loop-iterations must be a whole number");
    }
    try {
      if (!rule.target.empty()) ir::find_family(rule.target);
    } catch (const Error& error) {
      file.reject(*element, error.what());
    }
    rules_.push_back(std::move(rule));
  }
}

bool Catalog::Rule::matches(const Description& device) const {
  const std::vector<int> version = parse_version(device.driver_version);
  return mentions(devices::name(device.api), api) &&
         mentions(devices::name(device.type), type == "gpu" ? "discrete|integrated" : type) &&
         mentions(device.vendor, vendor) && mentions(device.driver, driver) && mentions(device.name, name) &&
         (except.empty() || !mentions(device.name, except)) && version >= since &&
         (before.empty() || version < before);
}

Candidate Catalog::apply(Description device, bool experimental) const {
  Candidate result{std::move(device), Tier::Experimental, "the catalog does not know this driver"};
  std::string family = default_family(result);
  for (const Rule& rule : rules_) {
    if (!rule.matches(result)) continue;
    const std::string reason = rule.reason.empty() ? "the catalog says so" : rule.reason;
    if (!rule.target.empty()) family = rule.target;
    if (rule.loop_iterations >= 0) result.target.limits.loop_iterations = rule.loop_iterations;
    if (rule.tier == "supported") {
      result.tier = Tier::Supported;
      result.reason = "the catalog knows this driver";
    } else if (!rule.tier.empty()) {
      result.tier = rule.tier == "unusable" && !experimental ? Tier::Unusable : Tier::Experimental;
      result.reason = reason;
    }
    if (!rule.disable.empty() && !experimental &&
        std::exchange(feature(result.target.features, rule.disable), false)) {
      result.overrides.push_back(
          fmt::format("{} is off on {}: {} (--experimental lifts this)", rule.disable, result.id(), reason));
    }
  }
  result.target = complete(result, family);
  if (result.memory_bytes <= 0) result.obstacle = "the driver reports no memory";
  if (!result.obstacle.empty()) {
    result.tier = Tier::Unusable;
    result.reason = result.obstacle;
  }
  return result;
}

ir::Target retarget(ir::Target device, std::string_view family) {
  const ir::Family own = std::exchange(device.family, ir::find_family(family));
  // A CPU's limit may be more than the local memory of its unit, which is what the driver has. Only kernels
  // that are made for a CPU can use the rest.
  if (own.cpu && device.family.cpu) device.family.unit.local_bytes = own.unit.local_bytes;
  if (own.cpu && !device.family.cpu)
    device.limits.local_memory_bytes = std::min(device.limits.local_memory_bytes, own.unit.local_bytes);
  if (device.language != ir::Language::Glsl) return device;
  device.family.vector_width = std::min(device.family.vector_width, 4);
  // NVIDIA's Vulkan driver gives even its largest chips no more.
  if (family.starts_with("nvidia"))
    device.family.unit.local_bytes = std::min<int64_t>(device.family.unit.local_bytes, 100 << 10);
  return device;
}

ir::Target typical_target(ir::Language language, std::string_view family) {
  ir::Target target = retarget({.language = language}, family);
  const bool native = target.family.cpu && language == ir::Language::OpenCL;
  target.limits.group_size = 256;
  target.limits.local_memory_bytes = native ? target.family.l2_bytes : 32 << 10;
  target.limits.groups[0] = INT32_MAX;
  target.limits.bindings = 31;
  target.limits.binding_bytes = target.limits.allocation_bytes;
  target.features.int64 = true;
  if (target.family.cpu || family == "generic-gpu") return target;
  const bool nvidia = family.starts_with("nvidia"), amd = family.starts_with("amd"),
             glsl = language == ir::Language::Glsl;
  target.limits.local_memory_bytes = nvidia ? 48 << 10 : 64 << 10;
  target.limits.subgroup_size = target.family.subgroup_size;
  target.features.subgroups = glsl || !amd;
  target.features.ptx = nvidia && !glsl;
  target.features.fp16 = family != "amd-gcn" && !target.features.ptx;
  target.features.matrix_units = (nvidia && family != "nvidia-kepler") || (glsl && family == "amd-rdna3");
  if (target.features.matrix_units) target.features.matrix_shape = {16, 16, 16};
  return target;
}

}  // namespace gingham::devices
