gingham_layer(ir codegen devices)
