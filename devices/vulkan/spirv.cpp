#include "devices/vulkan/spirv.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>
#include <glslang/build_info.h>

#include <cstring>

#include "devices/kernel_cache.h"
#include "support/fail.h"
#include "support/text.h"

namespace gingham::devices::vulkan {
namespace {

std::vector<uint32_t> translate(const std::string& glsl) {
  static const bool initialized = glslang::InitializeProcess();
  invariant(initialized, "glslang did not start");
  constexpr auto kRules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  const char* text = glsl.c_str();
  glslang::TShader shader(EShLangCompute);
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  if (!shader.parse(GetDefaultResources(), 450, false, kRules)) {
    fail<DeviceError>("a kernel did not build:\n{}", shader.getInfoLog());
  }
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(kRules)) fail<DeviceError>("a kernel did not build:\n{}", program.getInfoLog());
  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

}  // namespace

std::vector<uint32_t> to_spirv(const std::string& glsl) {
  const KernelCache cache(fmt::format("spirv 1.3/glslang {}.{}.{}", GLSLANG_VERSION_MAJOR,
                                      GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH));
  const Hash key = hash_text(glsl);
  if (const auto cached = cache.load(key)) {
    std::vector<uint32_t> words(cached->size() / sizeof(uint32_t));
    std::memcpy(words.data(), cached->data(), words.size() * sizeof(uint32_t));
    return words;
  }
  std::vector<uint32_t> words = translate(glsl);
  cache.store(key, as_text(std::as_bytes(std::span(words))));
  return words;
}

}  // namespace gingham::devices::vulkan
