gingham_layer(support)
set_source_files_properties(fold.cpp PROPERTIES COMPILE_OPTIONS -O3)
