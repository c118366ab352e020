gingham_tests(gingham_api)
target_sources(api_tests PRIVATE ../onnx/writer.cpp)
