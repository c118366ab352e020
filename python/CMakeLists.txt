find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(gingham_python NB_SUPPRESS_WARNINGS module.cpp graph_builder.cpp)
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(gingham_python PRIVATE gingham::gingham)
set_target_properties(gingham_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

# The component `python` is the package's folder, with its own copies of the library and the command.
set(only_in_package COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY gingham DESTINATION . ${only_in_package} PATTERN __pycache__ EXCLUDE)
install(TARGETS gingham_python LIBRARY DESTINATION gingham ${only_in_package})
install(TARGETS gingham_command RUNTIME DESTINATION gingham/bin ${only_in_package})
install(TARGETS gingham_hdf5 RUNTIME DESTINATION gingham/${CMAKE_INSTALL_LIBDIR} ${only_in_package})
install(PROGRAMS $<TARGET_FILE:gingham> DESTINATION gingham/${CMAKE_INSTALL_LIBDIR}
  RENAME $<TARGET_SONAME_FILE_NAME:gingham> ${only_in_package})
