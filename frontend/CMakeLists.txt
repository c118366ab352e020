pkg_check_modules(hdf5 REQUIRED IMPORTED_TARGET hdf5)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(rapidjson REQUIRED IMPORTED_TARGET RapidJSON)

gingham_layer(ir)
target_link_libraries(gingham_frontend PRIVATE PkgConfig::hdf5 PkgConfig::zip PkgConfig::rapidjson)
