gingham_tests(gingham_devices)

add_library(fake_nvml MODULE fake_nvml.c)
add_dependencies(devices_tests fake_nvml)
target_compile_definitions(devices_tests PRIVATE GINGHAM_FAKE_NVML="$<TARGET_FILE:fake_nvml>")
