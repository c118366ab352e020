find_package(OpenCL REQUIRED)
find_package(VulkanHeaders REQUIRED)
find_package(SPIRV-Tools REQUIRED)
find_package(SPIRV-Tools-opt REQUIRED)
find_package(SPIRV-Tools-link REQUIRED)
find_package(glslang REQUIRED)
find_package(tinyxml2 REQUIRED)

gingham_layer(ir)
target_link_libraries(gingham_devices PRIVATE
  OpenCL::OpenCL Vulkan::Headers glslang::SPIRV glslang::glslang-default-resource-limits tinyxml2::tinyxml2)
# glslang is built without the type information that this check needs.
set_source_files_properties(vulkan/spirv.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
set_source_files_properties(discovery/test_cache.cpp PROPERTIES COMPILE_DEFINITIONS GINGHAM_VERSION="${PROJECT_VERSION}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS discovery/catalog.xml)
file(READ discovery/catalog.xml catalog)
file(CONFIGURE OUTPUT generated/catalog.inc CONTENT "R\"xml(@catalog@)xml\"" @ONLY)
target_include_directories(gingham_devices PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
