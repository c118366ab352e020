# A relocatable prefix with the library, its headers and the command, and a Debian package of the same.
include(CMakePackageConfigHelpers)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE bin_to_lib)
set_target_properties(gingham_command PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})

install(TARGETS gingham EXPORT gingham INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS gingham_command)
install(TARGETS gingham_hdf5 RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY api/include/ support/include/ TYPE INCLUDE)
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gingham)
install(EXPORT gingham NAMESPACE gingham:: FILE gingham-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(gingham-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gingham-config-version.cmake DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
  OUTPUT_VARIABLE lib_to_include)
set(summary "Compiles neural networks and runs them through OpenCL or Vulkan")
file(CONFIGURE OUTPUT gingham.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@lib_to_include@

Name: gingham
Description: @summary@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lgingham
]])
install(FILES ${PROJECT_BINARY_DIR}/gingham.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Gingham project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${summary})
  set(CPACK_PACKAGE_DESCRIPTION "The gingham command and a C++ library, for Keras and ONNX models.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libvulkan1, mesa-vulkan-drivers | vulkan-icd, pocl-opencl-icd")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, libclblast1")
  include(CPack)
endif()
