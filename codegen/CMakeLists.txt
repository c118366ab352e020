gingham_layer(ir)
set_source_files_properties(algorithms/pairing.cpp PROPERTIES COMPILE_OPTIONS -O3)
