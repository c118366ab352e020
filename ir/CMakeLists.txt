gingham_layer(support)
set_source_files_properties(transforms/block_evaluator.cpp transforms/fold.cpp PROPERTIES COMPILE_OPTIONS -O3)
gingham_precompile_headers(gingham_ir)
