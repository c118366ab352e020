gingham_layer(support)
