#pragma once

#include "frontend/layers/network.h"

// Converts weights whose stored layout is not the one that the layers take: those of Keras 1, Theano and
// cuDNN.

namespace gingham::frontend::keras {

/// The library that computed the model. Keras 1 does not name it, and some files leave no sign of it.
enum class Backend { TensorFlow, Theano, Unknown };

/// Keras 1 mostly stores each gate of a recurrent layer apart. Gives such layers one weight for each part.
void expect_separate_gates(layers::Layer& model);

/// Brings the weights of Keras 1, once they are bound, into the layouts of Keras 2.
void convert_keras_1_weights(layers::Layer& model);

/// Makes convolutions and pooling compute what they did on Theano.
void convert_for_backend(layers::Layer& model, Backend backend);

/// Converts the weights of each LSTM and GRU that were stored by its cuDNN counterpart.
void convert_cudnn_weights(layers::Layer& model);

}  // namespace gingham::frontend::keras
