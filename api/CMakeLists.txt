gingham_layer(frontend runtime devices)
target_include_directories(gingham_api PUBLIC include)
target_compile_definitions(gingham_api PRIVATE GINGHAM_VERSION="${PROJECT_VERSION}")

# What programs link: the public headers and nothing else.
add_library(gingham SHARED $<TARGET_OBJECTS:gingham_api> $<TARGET_OBJECTS:gingham_support>)
add_library(gingham::gingham ALIAS gingham)
set_target_properties(gingham PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(gingham INTERFACE cxx_std_20)
target_include_directories(gingham INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/support/include>)
target_link_libraries(gingham PRIVATE gingham_api)
target_link_options(gingham PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
