cmake_minimum_required(VERSION 3.25)
project(gingham VERSION 0.1.0 LANGUAGES C CXX)

option(GINGHAM_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GINGHAM_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Layer.cmake)

find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

foreach(folder support ir frontend codegen devices runtime api tools)
  add_subdirectory(${folder})
endforeach()
if(GINGHAM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GINGHAM_BENCHMARKS)
  add_subdirectory(bench)
endif()
