pkg_check_modules(hdf5 REQUIRED IMPORTED_TARGET hdf5)
pkg_check_modules(rapidjson REQUIRED IMPORTED_TARGET RapidJSON)

gingham_layer(io)
target_link_libraries(gingham_frontend PRIVATE PkgConfig::rapidjson)
# RapidJSON 1.1 adds to a null pointer, which it never follows.
set_source_files_properties(keras/json.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)

# One source is a program of its own, which the library finds in the library's folder.
get_target_property(sources gingham_frontend SOURCES)
list(FILTER sources EXCLUDE REGEX "/keras/hdf5_program.cpp$")
set_target_properties(gingham_frontend PROPERTIES SOURCES "${sources}")
add_executable(gingham_hdf5 keras/hdf5_program.cpp)
set_target_properties(gingham_hdf5 PROPERTIES OUTPUT_NAME gingham-hdf5 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
gingham_expose_folder(gingham_hdf5)
target_link_libraries(gingham_hdf5 PRIVATE gingham_support PkgConfig::hdf5)
# This check of UBSan opens a pipe, which the program may not.
target_compile_options(gingham_hdf5 PRIVATE -fno-sanitize=vptr)
add_dependencies(gingham_frontend gingham_hdf5)
