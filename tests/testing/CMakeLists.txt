gingham_layer(support)
# The options are those of the test programs, which reuse the precompiled header.
target_compile_options(gingham_testing PRIVATE -O0 -fPIE)
target_link_libraries(gingham_testing PRIVATE GTest::gmock_main)
gingham_precompile_headers(gingham_testing <gmock/gmock.h>)
