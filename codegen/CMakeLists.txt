gingham_layer(ir)
