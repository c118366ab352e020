#pragma once

#include <gingham/tensor.h>

#include <functional>

#include "devices/description.h"

namespace gingham {

/// Gives the typical milliseconds of a measurement, which it repeats.
using Repeat = std::function<double(const std::function<double()>&)>;

/// CLBlast's milliseconds for the square of a matrix, or for a 3x3 convolution of channels-last pictures. On
/// a GPU the product is tuned: this is the best of CLBlast's own settings and a few large tilings.
double time_clblast(const devices::Description& device, const Tensor& input, const Repeat& repeat);

}  // namespace gingham
