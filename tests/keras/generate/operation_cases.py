"""Functions applied to symbolic tensors: keras.ops in Keras 3, and TensorFlow's in Keras 2."""

import numpy as np
import tensorflow as tf
from case import KERAS_3, RELEASE, Case, case, keras
from case import layers as L

KERAS_2 = (2, 4) <= RELEASE < (3, 0)


@case(RELEASE >= (2, 4))
def operators(c: Case) -> None:
    a, b = c.input(3, 4), c.input(3, 4, low=0.5)
    c.keep(a + b, 1 - a, a * 2.5, a / b, a // b, a % b, b**a, -a, abs(a), a < b, a >= 0, a + np.float32([1, 2, 3, 4]))
    c.keep(a[:, 1], a[:, -1, 1:], a[..., ::2], a[:, None, :2], a[:, ::-1, -3:-1], a[0], a[..., None])
    if KERAS_2:
        c.containers = ["h5"]  # It cannot write an ellipsis to the other.


@case(KERAS_3)
def elementwise_operations(c: Case) -> None:
    ops = keras.ops
    x, y, unit = c.input(4), c.input(4), c.input(4, low=0.1, high=0.9)
    names = """absolute negative sign square copy stop_gradient floor ceil trunc exp exp2 expm1 sin cos tan arctan
        sinh cosh arcsinh tanh erf isnan isinf isfinite reciprocal relu relu6 leaky_relu elu celu selu gelu sigmoid
        hard_sigmoid log_sigmoid sparse_sigmoid silu hard_silu softplus softsign squareplus sparse_plus hard_tanh
        tanh_shrink soft_shrink hard_shrink softmax log_softmax glu sparsemax"""
    c.each(x, *(getattr(ops, name) for name in names.split()))
    c.each(unit, *(getattr(ops, name) for name in "sqrt rsqrt log log2 log10 log1p arcsin arccos arctanh".split()))
    names = "divide divide_no_nan maximum minimum arctan2 logaddexp equal not_equal less_equal greater"
    c.keep([getattr(ops, name)(x, y) for name in names.split()])
    p, q = x > 0, y > 0
    c.keep(ops.logical_and(p, q), ops.logical_or(p, q), ops.logical_xor(p, q), ops.logical_not(p))
    c.keep(ops.arccosh(unit + 1), ops.round(x, 1), ops.clip(x, -1, 0.5), ops.where(p, y, 0), ops.threshold(x, 0.5, 3))
    c.keep(ops.cast(x * 3, "int32") * 2, ops.cast(x * 3, "int32") / 2, ops.convert_to_tensor(x, "float32") + 0)
    c.keep(keras.activations.relu(x, 0.1, 1.0), ops.gelu(x, approximate=False))


@case(KERAS_3)
def tensor_operations(c: Case) -> None:
    ops = keras.ops
    x, y, picture = c.input(3, 4), c.input(4, 3), c.input(4, 4, 3)
    index = c.given(np.array([[2, 0], [1, 1]], "int32"))
    names = "sum prod max amax min amin mean var std logsumexp argmax argmin cumsum cumprod sort argsort norm"
    c.keep([getattr(ops, name)(x, axis=1) for name in names.split()])
    c.keep(ops.any(x > 1, -1), ops.all(x > -1, -1, True), ops.count_nonzero(x > 0, 1), ops.mean(x), ops.top_k(x, 2))
    c.keep(x @ y, ops.einsum("bij,bjk->bki", x, y), ops.tensordot(x, c.numbers(4), [[2], [1]]))
    c.keep(ops.dot(x, c.numbers(4).T), ops.normalize(x), ops.layer_normalization(x), ops.rms_normalization(x))
    c.keep(ops.reshape(x, (-1, 2, 6)), ops.ravel(x), ops.transpose(x, (0, 2, 1)), ops.swapaxes(x, 1, 2))
    c.keep(ops.moveaxis(x, 0, 2), ops.squeeze(ops.expand_dims(x, 1), 1), ops.broadcast_to(x[:2, :1], (2, 2, 4)))
    c.keep(ops.concatenate([x, x * 2], 1), ops.stack([x, x * 2], -1), ops.split(x, 2, 2), ops.split(x, [1], 1))
    c.keep(ops.unstack(x, axis=1), ops.tile(x, (1, 2, 1)), ops.repeat(x, 2, 1), ops.flip(x, 1), ops.roll(x, 1, 2))
    c.keep(ops.pad(x, ((0, 0), (1, 0), (0, 2)), "reflect"), ops.pad(x, ((0, 0), (1, 1), (0, 0)), constant_values=3))
    c.keep(ops.slice(x, (0, 1, 1), (2, 2, 2)), ops.tril(x), ops.triu(x, 1), ops.take(x, [2, 0], axis=1))
    c.keep(ops.take_along_axis(x[:, 0], index, 1), ops.one_hot(index, 3))
    c.keep(ops.zeros_like(x) + x, ops.ones_like(x), ops.full_like(x, 2.5))
    kernel = c.random.uniform(-1, 1, (2, 2, 3, 2)).astype("float32")
    c.keep(ops.conv(picture, kernel, 2), ops.depthwise_conv(picture, kernel), ops.max_pool(picture, 2))
    c.keep(ops.average_pool(picture, 3, 2, "same"), ops.adaptive_max_pool(picture, 3))
    c.keep(ops.adaptive_average_pool(picture, 3), ops.image.resize(picture, (3, 5)))
    c.keep(ops.image.rgb_to_grayscale(picture), ops.depth_to_space(ops.space_to_depth(picture, 2) * 2, 2))
    c.keep(ops.dot_product_attention(picture, picture, picture * 2, is_causal=True))


@case(RELEASE >= (2, 4))
def unusual_operands(c: Case) -> None:
    """Small integers, numbers that are not finite, and None for an axis."""
    x, picture = c.input(3, 4), c.given(c.numbers(2, 3, 3, low=0, high=255).astype("uint8"))
    special = c.given(np.array([[-np.inf, np.inf], [np.nan, 1]], "float32"))
    c.keep(L.Discretization([0.0, 2.0])(special))
    c.containers = ["keras"]
    if KERAS_2:
        c.keep(tf.reduce_mean(tf.cast(picture, "int32"), 1), tf.squeeze(x[:, :1], []), tf.cast(x, "float16"))
        c.keep(tf.range(tf.cast(tf.shape(x)[1], "float32") / 2), tf.range(1, tf.shape(x, "int64")[0] + 3))
        return
    ops = keras.ops
    c.keep(ops.sort(x, None), ops.argsort(x, None), ops.softmax(x, None), ops.log_softmax(x, None))
    c.keep(ops.softmax(x, (1, 2)), ops.rms_normalization(x, axis=None), ops.logaddexp(special, special))
    small = ops.cast(x * 50, "int8")
    c.keep(ops.sum(picture, 1), ops.prod(small, 1), ops.matmul(small, ops.swapaxes(small, 1, 2)))
    c.keep(ops.image.resize(picture, (4, 3)), ops.image.rgb_to_grayscale(picture), L.AutoContrast()(picture[0]))
    c.keep(L.UpSampling2D(interpolation="bilinear")(picture), ops.cast(x, "float16"), ops.cast(x, "float16") + x)
    c.keep(ops.take_along_axis(x[:, :1], ops.argsort(x), 2))


@case(KERAS_2)
def elementwise_functions(c: Case) -> None:
    x, y, unit = c.input(4), c.input(4), c.input(4, low=0.1, high=0.9)
    names = "sign square floor ceil round exp expm1 sin cos tan atan sinh cosh tanh erf is_nan reciprocal sigmoid"
    c.each(x, *(getattr(tf.math, name) for name in (names + " log_sigmoid softplus l2_normalize").split()))
    names = "relu relu6 leaky_relu elu selu silu gelu softsign softmax log_softmax"
    c.each(x, *(getattr(tf.nn, name) for name in names.split()), tf.identity, tf.stop_gradient)
    c.each(unit, *(getattr(tf.math, name) for name in "sqrt rsqrt log log1p asin acos".split()))
    names = "add divide divide_no_nan squared_difference maximum minimum atan2 equal not_equal less_equal greater"
    c.keep([getattr(tf.math, name)(x, y) for name in names.split()])
    p, q = x > 0, y > 0
    c.keep(p & q, p | q, tf.math.logical_xor(p, q), tf.logical_not(p), tf.where(p, y, 0.0))
    c.keep(tf.clip_by_value(x, -1, 0.5), tf.cast(x * 3, tf.int32) * 2, tf.nn.bias_add(x, [1.0, 2, 3, 4]))


@case(KERAS_2)
def tensor_functions(c: Case) -> None:
    x, y, picture = c.input(3, 4, free=(0, 1)), c.input(3, 4), c.input(4, 4, 2)
    names = "sum prod max min mean variance std logsumexp"
    c.keep([getattr(tf.math, "reduce_" + name)(x, axis=1) for name in names.split()])
    c.keep([function(y, axis=1) for function in (tf.argmax, tf.argmin, tf.cumsum, tf.sort, tf.argsort, tf.norm)])
    c.keep(tf.reduce_any(x > 1, -1), tf.reduce_all(x > -1, -1, True), tf.math.cumprod(x, 2, True, True))
    c.keep(tf.math.top_k(x, 2)[0], tf.matmul(x, y, transpose_b=True), tf.tensordot(x, y, [[2], [2]]))
    batch, length = tf.shape(x)[0], tf.shape(x)[1]
    c.keep(tf.reshape(x, (batch, length * 2, 2)), tf.zeros((batch, 2)) + 1, tf.ones((length,)), tf.range(length))
    c.keep(x[:, : length - 1], tf.transpose(x, (0, 2, 1)), tf.squeeze(tf.expand_dims(x, 1), 1))
    c.keep(tf.broadcast_to(x[:, :1], (batch, 2, 4)), tf.concat([x, y], 1), tf.stack([x, y], -1))
    c.keep(tf.split(x, 2, 2), tf.split(y, [1, -1], 1), tf.unstack(y, axis=1), tf.tile(x, (1, 2, 1)))
    c.keep(tf.repeat(x, 2, 1), tf.reverse(x, [1]), tf.roll(x, 1, 2), tf.pad(x, ((0, 0), (1, 0), (0, 2)), "REFLECT"))
    c.keep(tf.slice(x, (0, 1, 1), (-1, 2, 2)), tf.gather(x, [2, 0], axis=1), tf.zeros_like(x) + x, tf.ones_like(x))
    c.keep(tf.one_hot(c.given(np.array([[2, 0], [1, 5]], "int32")), 3), tf.image.resize(picture, (3, 5), "nearest"))
    c.keep(tf.nn.depth_to_space(tf.nn.space_to_depth(picture, 2) * 2, 2))
    c.keep(L.LSTM(2, time_major=True, return_sequences=True)(tf.transpose(y, (1, 0, 2))))
