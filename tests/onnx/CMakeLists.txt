gingham_tests(gingham_api)

# Run by tests/full/onnx.sh.
add_executable(onnx_cases ../full/onnx/run_cases.cpp)
target_link_libraries(onnx_cases PRIVATE gingham_api gingham_testing)
