find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(gingham_command ${sources})
set_target_properties(gingham_command PROPERTIES OUTPUT_NAME gingham)
target_link_libraries(gingham_command PRIVATE gingham::gingham CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  Threads::Threads)
# Parsing options and printing reports need no optimiser, which would triple the time to build them.
target_compile_options(gingham_command PRIVATE -O0)
