# A project of its own, as a user's would be. It finds an installed Gingham, or with -DGINGHAM_URL=... fetches one.
cmake_minimum_required(VERSION 3.25)
project(gingham_examples LANGUAGES C CXX)

if(GINGHAM_URL)
  include(FetchContent)
  FetchContent_Declare(gingham GIT_REPOSITORY ${GINGHAM_URL} GIT_TAG ${GINGHAM_TAG})
  FetchContent_MakeAvailable(gingham)
else()
  find_package(gingham 0.1 REQUIRED)
endif()

file(GLOB sources *.c *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gingham::gingham)
endforeach()
