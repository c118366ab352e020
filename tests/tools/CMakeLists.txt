find_package(nlohmann_json REQUIRED)

gingham_tests(gingham_api nlohmann_json::nlohmann_json)
target_sources(tools_tests PRIVATE ../onnx/writer.cpp)

add_library(broken_driver MODULE broken_driver.c)
add_dependencies(tools_tests gingham_command broken_driver)
target_compile_definitions(tools_tests PRIVATE
  GINGHAM_COMMAND="$<TARGET_FILE:gingham_command>" GINGHAM_BROKEN_DRIVER="$<TARGET_FILE:broken_driver>")
