gingham_tests(gingham_runtime gingham_frontend)

add_test(NAME races COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/oclgrind.sh $<TARGET_FILE:runtime_tests>
  "OnGpu.*/OpenClGpu:*LeastLimits*/OpenCl_generic_gpu:*DevicesLimits/OpenCl_nvidia*:-*Winograd*:*ShareTheirWeights*")

# Run by tests/full/vendors.sh.
find_package(Vulkan REQUIRED)
add_executable(radv_statistics ../full/vendors/radv_statistics.cpp)
target_link_libraries(radv_statistics PRIVATE Vulkan::Vulkan)
