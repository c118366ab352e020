pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

gingham_tests(gingham_api PkgConfig::libzip)
