find_package(Boost 1.75 REQUIRED CONFIG)
find_package(cereal REQUIRED)

gingham_layer(ir codegen devices)
target_link_libraries(gingham_runtime PRIVATE Boost::headers cereal::cereal)
