pkg_check_modules(exif REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(jpeg REQUIRED IMPORTED_TARGET libjpeg)
pkg_check_modules(png REQUIRED IMPORTED_TARGET libpng)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)

gingham_layer(ir)
target_link_libraries(gingham_io PRIVATE PkgConfig::exif PkgConfig::jpeg PkgConfig::png PkgConfig::zip)
