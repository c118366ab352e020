find_package(spdlog REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

gingham_layer()
target_include_directories(gingham_support PUBLIC include)
target_link_libraries(gingham_support PUBLIC fmt::fmt PRIVATE spdlog::spdlog PkgConfig::xxhash Threads::Threads
  ${CMAKE_DL_LIBS})
