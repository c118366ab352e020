"""Lambda layers, and the nodes that tf.keras once saved in place of functions."""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np
from case import KERAS_3, RELEASE, Case, case, keras
from case import layers as L

# Each defines `f`, in words that Python 2.7 knows too. X is 4x6, and XY is two of those.
OF_X = [
    "f = lambda x: x / 255.0 - 0.5",
    "f = lambda x: -x ** 2 + 3 * abs(x) % 2 - x // 0.75 + x / 2 ** 40",
    "f = lambda x: K.cast((x > 0) & ~(x >= 1) | (x < -1) ^ (x <= -1.5), 'float32')",
    "f = lambda x: x[:, 1:, ::-2][..., None, 0][1:][:1][:, -1][:]",
    "f = lambda x, scale=3, shift=(1, 2.5): x * scale + shift[1]",
    "f = (lambda a, b: lambda x: x * a - b)(1.5, 4)",
    "f = lambda x: K.mean(K.square(x), axis=[1, 2], keepdims=True) + K.epsilon()",
    "f = lambda x: K.reshape(x, (-1,) + K.int_shape(x)[:0:-1] + (1,) * 2)",
    "f = lambda x: tf.reshape(x, [tf.shape(x)[0], x.shape[1] // 2, -1]) / math.sqrt(x.get_shape().as_list()[-1])",
    "f = lambda x: tf.nn.leaky_relu(tf.transpose(x, [0, 2, 1]), 0.1)[..., tf.newaxis] * np.pi",
    "f = lambda x: tf.split(x, 3, 2)[1] + tf.cast(tf.argmax(x, 2), x.dtype)[:, :, None]",
    "f = lambda x: [K.sqrt(x), K.hard_sigmoid(x), K.l2_normalize(x, -1), K.clip(x, 1, -1), K.clip(x, 0, None)]",
    "f = lambda x: [K.batch_flatten(x), K.repeat(x[:, 0], 2), K.expand_dims(x), K.argmax(x), K.relu(x, 0.1, 1.0)]",
    "f = lambda x: K.bias_add(tf.slice(x, [0, 1, 2], [-1, 2, 3]), K.constant([1, 2, 3]))",
    "f = lambda x: tf.compat.v1.image.resize_bilinear(x[..., None], (7, 5), align_corners=True)",
    "f = lambda x: tf.compat.v1.image.resize_nearest_neighbor(x[..., None], (7, 5))",
]
OF_XY = [
    "f = lambda inputs, scale=0.17: inputs[0] + inputs[1] * scale",
    "f = lambda xs: K.concatenate(xs) - K.sum(K.batch_dot(xs[0], xs[1], axes=[2, 2]), 2, True)",
    "f = lambda xs: tf.einsum('bij,bkj->bik', xs[0], xs[-1]) * len(xs)",
    "def f(xs):\n 'A comment.'\n a, b = xs\n a, b = b, a\n a -= b\n c = a * 2; return K.maximum(c, y=b)",
]
OF_KERAS_3 = [
    "f = lambda x: ops.sum(ops.hard_sigmoid(x), 1, keepdims=True) + keras.ops.gelu(x, approximate=False)",
    "f = lambda x: ops.reshape(ops.softmax(x, axis=None), ops.shape(x)[:1] + (3, 8))",
    "f = lambda x: ops.concatenate(ops.split(x, [1, 4], 2)[::-1], axis=-1) @ ops.transpose(x, (0, 2, 1))",
    "f = lambda x: keras.activations.gelu(ops.where(x != 0, ops.maximum(x, x2=0.5), 0.0))",
    "f = lambda x: tf.reduce_mean(tf.nn.l2_normalize(x * 1e-7, 2), axis=1)",
]


def tensorflow() -> Any:
    return importlib.import_module("tensorflow")


def function_of(source: str) -> Any:
    """It is compiled from text, because a function written here would save this file's path."""
    names = {"K": keras.backend, "keras": keras, "ops": getattr(keras, "ops", None), "np": np, "math": math}
    if "tf." in source:
        names["tf"] = tensorflow()
    exec(source, names)
    return names["f"]


@case(RELEASE >= (2, 4) and not KERAS_3)
def lambdas(c: Case) -> None:
    x, y = c.input(4, 6), c.input(4, 6)
    for number, source in enumerate(OF_X + OF_XY):
        c.sources[f"f{number}"] = source
        arguments = {"scale": 0.25} if "scale" in source else {}
        c.keep(L.Lambda(function_of(source), arguments=arguments, name=f"f{number}")(x if source in OF_X else [x, y]))
    c.containers += ["json", "pythons"]


@case(KERAS_3)
def lambdas_of_operations(c: Case) -> None:
    x = c.input(4, 6)
    c.each(x, *[L.Lambda(function_of(source)) for source in OF_KERAS_3 + OF_X[:6:4]])
    c.each(x, L.Lambda(keras.ops.abs), L.Lambda(tensorflow().nn.softmax), L.Lambda(keras.activations.gelu))
    c.each(x, L.Lambda(keras.ops.mean, arguments={"axis": 1}), L.TimeDistributed(L.Lambda(function_of(OF_X[5]))))


@case(keras.__version__.endswith("-tf"))
def graph_nodes(c: Case) -> None:
    tf = tensorflow()
    x, y = c.input(4, 6), c.input(4, 6)
    picture = tf.expand_dims(x, -1)
    c.keep(x / 127.5, 1 - x * y, -(x**2) + y, tf.add_n([x, y, x]), tf.clip_by_value(x, -1, 1), tf.nn.relu6(x))
    c.keep(x[:, 1:, ::-2], x[..., None, 0], tf.reshape(x, [tf.shape(x)[0], -1]), tf.transpose(x, [0, 2, 1]))
    c.keep(tf.concat([x, y], -1), tf.stack([x, y], 1), tf.split(x, 2, 2), tf.split(x, [1, 3], 1), tf.unstack(x, axis=1))
    c.keep(tf.reduce_mean(x, [1], keepdims=True), tf.argmax(x, 2), tf.cast(x > y, "float32"), tf.squeeze(picture, 3))
    c.keep(tf.matmul(x, y, transpose_b=True), tf.where(x < 0, y, 2.0), tf.gather(x, [2, 0], axis=1), tf.nn.softmax(x))
    c.keep(tf.pad(x, [[0, 0], [1, 2], [0, 1]], "REFLECT"), tf.nn.leaky_relu(x, 0.3), tf.math.l2_normalize(x, -1))
    c.keep(tf.image.resize(picture, (7, 5)), tf.image.resize(picture, (7, 5), "nearest"), tf.math.top_k(x, 2))
    c.keep(tf.nn.depth_to_space(tf.tile(picture, [1, 1, 1, 4]), 2), tf.einsum("bij,bkj->bik", x, y), tf.cumsum(x, 1))
    c.keep(tf.compat.v1.image.resize_bilinear(picture, (7, 5)), tf.nn.bias_add(x, np.arange(6, dtype="float32")))
    c.each(x, L.Lambda(function_of(OF_X[0])), L.Activation(tf.nn.log_softmax))
