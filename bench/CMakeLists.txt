find_package(benchmark REQUIRED)
find_package(OpenCL REQUIRED)
pkg_check_modules(clblast REQUIRED IMPORTED_TARGET clblast)

# Each <name>_bench.cpp is a Google Benchmark program.
file(GLOB programs CONFIGURE_DEPENDS *_bench.cpp)
foreach(source ${programs})
  cmake_path(GET source STEM program)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE gingham_frontend gingham_runtime benchmark::benchmark)
endforeach()
foreach(program gemm_bench gpu_bench)
  target_sources(${program} PRIVATE clblast_peer.cpp)
  target_link_libraries(${program} PRIVATE PkgConfig::clblast OpenCL::OpenCL)
endforeach()
target_link_libraries(tile_bench PRIVATE gingham::gingham)
target_link_libraries(lengths_bench PRIVATE gingham::gingham)
# It sets the library's log level, so it must not have a copy of its own.
set_property(TARGET compile_bench PROPERTY LINK_LIBRARIES gingham::gingham benchmark::benchmark)
