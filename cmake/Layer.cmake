# GCC 12 reports false overlaps and bounds inside inlined std::string and std::vector code. Clang 19 reports a
# deprecated call inside GCC 12's std::stable_sort.
add_compile_options(
  -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
  $<$<BOOL:${GINGHAM_WERROR}>:-Werror>
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>"
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# Cached plans are keyed on the build.
add_link_options(LINKER:--build-id)

# Lets whoever links `target` write #include "<this folder>/x.h". The include path holds a link to this folder
# alone, never the repository's root, so an include against the order of the layers does not compile.
function(gingham_expose_folder target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(root ${CMAKE_CURRENT_BINARY_DIR}/exposed)
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})
endfunction()

# Parsing the standard library takes much of GCC's time, so `target` precompiles it, together with any further headers
# in the arguments. Targets that are compiled with the same options reuse the result.
function(gingham_precompile_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map>
    <memory> <numeric> <optional> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>
    <fmt/format.h> ${ARGN})
endfunction()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

# Makes the library gingham_<folder> from every source below this folder. Arguments: the layers that it may use.
function(gingham_layer)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(gingham_${folder} STATIC ${sources})
  gingham_expose_folder(gingham_${folder})
  list(TRANSFORM ARGN PREPEND gingham_ OUTPUT_VARIABLE layers)
  target_link_libraries(gingham_${folder} PUBLIC ${layers})
  if(NOT folder MATCHES "^(support|ir|testing)$")
    target_precompile_headers(gingham_${folder} REUSE_FROM gingham_ir)
  endif()
endfunction()
