gingham_layer(support)
set_source_files_properties(block_program.cpp fold.cpp PROPERTIES COMPILE_OPTIONS -O3)
