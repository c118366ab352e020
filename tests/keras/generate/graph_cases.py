"""Ways to put a model together and to save it, and arithmetic that differs between releases."""

import importlib
from typing import Any

import numpy as np
from case import KERAS_3, MODULE, RELEASE, Case, case, keras
from case import layers as L


@case()
def sequential(c: Case) -> None:
    """Has no InputLayer, and layers whose names are those that others' weights are stored under."""
    c.values = [c.numbers(6, 6, 2)]
    c.model = keras.Sequential(
        [
            L.Conv2D(3, 3, activation="relu", input_shape=(6, 6, 2)),
            L.BatchNormalization(),
            L.MaxPooling2D(),
            L.Flatten(),
            L.Dense(4, name="dense_1"),
            L.PReLU(),
            L.Dense(4, name="dense", activation="softmax"),
        ]
    )
    c.containers += ["json", "folder", "shards", "variants"]


def block(frozen: bool) -> Any:
    x = L.Input((3,))
    y = L.Dense(3, trainable=not frozen)(L.BatchNormalization(trainable=not frozen)(x))
    return keras.Model(x, L.Dense(3)(L.BatchNormalization()(y)))


@case()
def nested(c: Case) -> None:
    """Freezing reorders the weights of a nested model, and its calls are numbered in several ways."""
    a, b = c.input(3), c.input(3)
    twice, frozen = block(frozen=True), block(frozen=False)
    frozen.trainable = False
    deep = keras.Sequential([block(frozen=False), L.Dense(3), block(frozen=True)])
    left, right = L.Input((3,)), L.Input((3,))
    pair = keras.Model([left, right], [L.Subtract()([left, right]), L.Dense(2)(right)])
    c.keep(twice(a), twice(frozen(b)), L.Dense(2)(deep(a)), pair([b, a]))
    c.containers += ["json"]


@case(RELEASE >= (2, 4))
def nested_arguments(c: Case) -> None:
    """A nested model reads a dictionary by name, and drops or adds a last axis of size 1."""
    right, left = L.Input((3, 3), name="right"), L.Input((3, 3), name="left")
    difference = keras.Model([right, left], L.Subtract()([L.GlobalAveragePooling1D()(x) for x in (right, left)]))
    c.keep(difference({"left": c.masked([1, 1, 0], [0, 1, 0]), "right": c.input(3, 3)}))
    c.keep(keras.Sequential([L.InputLayer((4,)), L.Softmax()])(c.input(4, 1)))
    c.keep(keras.Sequential([L.InputLayer((4, 1)), L.Dense(2)])(c.input(4)))


@case()
def trained(c: Case) -> None:
    """Saved with optimizers and metrics, and with a nested model as its first layer."""
    base = block(frozen=False)
    c.values = [c.numbers(3)]
    c.model = keras.Sequential([base, L.Dropout(0.5), L.Dense(3)])
    for model in base, c.model:
        model.compile("adam", "mse", metrics=["mae"])
        model.train_on_batch(c.values[0], c.values[0])


@case()
def shared(c: Case) -> None:
    """One layer is called twice, and from a nested model too."""
    a, b = c.input(3), c.input(3)
    dense = L.Dense(3)
    x = L.Input((3,))
    inner = keras.Model(x, L.Dense(3)(dense(x)))
    c.keep(L.Dense(2)(inner(dense(L.Dense(3)(dense(a))))), dense(b))
    if not KERAS_3:
        c.containers = ["keras"]  # It mixes up the two models' calls in the other.


@case(RELEASE >= (2, 4))
def dictionaries(c: Case) -> None:
    a, b = c.input(3), c.input(2)
    c.model = keras.Model({"second": b, "first": a}, {"z": L.Dense(1)(a), "y": L.Dense(2)(b)})
    c.values = {"first": c.values[0], "second": c.values[1]}  # type: ignore[assignment]


@case(RELEASE >= (2, 4))
def batch_statistics(c: Case) -> None:
    x = c.input(3, 2)
    c.keep(L.BatchNormalization()(x, training=True), L.BatchNormalization(trainable=False)(x, training=True))
    c.keep(keras.Sequential([L.BatchNormalization()])(x, training=True))
    c.call_arguments = {}


@case(RELEASE >= (2, 4))
def mixed_precision(c: Case) -> None:
    half = "mixed_float16"
    y = L.BatchNormalization(dtype=half)(L.Dense(4, dtype=half)(c.input(3)))
    c.keep(y, L.Activation("softmax", dtype="float32")(y), L.Dense(2, dtype="float16")(y))
    c.keep(L.Embedding(2051, 1, dtype=half)(c.given(np.array([[2049], [2047]], "int32"))))


@case()
def release_arithmetic(c: Case) -> None:
    """One configuration, different numbers."""
    c.each(c.input(3, 2, low=-4, high=4), L.Activation("hard_sigmoid"), L.LSTM(2), L.GRU(2), L.LeakyReLU())
    c.each(c.input(2, 3, 1), L.UpSampling2D(interpolation="bilinear"))
    c.each(c.input(4, 2), L.Bidirectional(L.SimpleRNN(2, return_sequences=True)))
    grown = L.Conv2DTranspose(1, 3, strides=2, output_padding=1)(c.input(2, 2, 1))
    c.keep(L.Flatten()(grown))


@case()
def python_code(c: Case) -> None:
    """Needs replacements: "Affine" is x * scale + shift, "doubling" is 2 * x."""

    class Affine(L.Layer):
        def build(self, shape: Any) -> None:
            self.scale = self.add_weight(name="scale", shape=(shape[-1],), initializer="ones")
            self.shift = self.add_weight(name="shift", shape=(shape[-1],), initializer="ones")

        def call(self, x: Any) -> Any:
            return x * self.scale + self.shift

    y = L.Lambda(abs, name="doubling")
    y.function = eval("lambda x: 2 * x")  # A lambda written here would save this file's path.
    inner = keras.Sequential([L.Dense(3), Affine(name="inner"), L.Dense(2)])
    c.keep(inner(y(Affine(name="outer")(c.input(3)))))


@case(RELEASE >= (2, 13))
def application_layers(c: Case) -> None:
    convnext = importlib.import_module(f"{MODULE}.src.applications.convnext")
    inception_resnet_v2 = importlib.import_module(f"{MODULE}.src.applications.inception_resnet_v2")
    x = c.input(2, 3)
    c.each(x, convnext.LayerScale(0.5, 3), convnext.StochasticDepth(0.5))
    c.each([x, c.input(2, 3)], inception_resnet_v2.CustomScaleLayer(0.17))


@case(RELEASE >= (2, 13))
def foreign_activations(c: Case) -> None:
    tf = importlib.import_module("tensorflow")
    x = c.input(4, 3)
    c.each(x, L.Dense(2, activation=L.PReLU()), L.Conv1D(2, 2, activation=L.BatchNormalization()))
    c.each(x, L.Activation(L.PReLU(shared_axes=[1])), L.SimpleRNN(2, activation=L.LeakyReLU(0.4)))
    functions = (tf.nn.log_softmax, tf.nn.softmax, tf.nn.crelu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.swish)
    c.each(x, *map(L.Activation, (*functions, tf.nn.l2_normalize, tf.math.log_sigmoid, tf.sin, tf.abs, tf.exp)))
    c.model = keras.Model(c.inputs, c.outputs)
    c.model(c.values[0])  # Keras 3 builds these activations only now.


@case(KERAS_3)
def unbuilt_activations(c: Case) -> None:
    slopes = ("ones", "zeros", keras.initializers.Constant(0.25))
    c.each(c.input(3), *[L.Dense(4, activation=L.PReLU(slope)) for slope in slopes])


@case(RELEASE >= (2, 13))
def shared_state(c: Case) -> None:
    layer = L.GRU(2, stateful=True)
    first = layer(c.input(4, 3, free=()))
    c.keep(first, layer(L.Dense(3)(L.RepeatVector(4)(first))))
    c.runs = 2


@case(RELEASE >= (2, 13))
def exact_types(c: Case) -> None:
    whole, x = c.given(np.array([[2**24 + 1, -3], [7, 5]], "int32")), c.input(3)
    c.keep(L.Activation("relu")(whole), whole / (whole - 1))
    c.keep(L.Softmax()(x, mask=c.given(np.array([[0.75, 0.25, 0.875], [1, 0, 1]], "float32"))))
    functions = keras.ops if KERAS_3 else importlib.import_module("tensorflow")
    c.keep(
        functions.tanh(functions.cast(x, "float64")), (functions.clip if KERAS_3 else functions.clip_by_value)(x, 1, -1)
    )


@case(RELEASE >= (2, 4) and not KERAS_3)
def cudnn(c: Case) -> None:
    """These layers run only on a GPU, so Keras converts their weights for the plain ones."""
    cudnn_lstm = importlib.import_module(f"{MODULE}.src.layers.rnn.cudnn_lstm").CuDNNLSTM
    cudnn_gru = importlib.import_module(f"{MODULE}.src.layers.rnn.cudnn_gru").CuDNNGRU

    def build(lstm: Any, gru: Any) -> Any:
        both = L.Bidirectional(lstm(2, return_sequences=True))
        stack = [L.Input((4, 3)), both, gru(3, return_sequences=True, go_backwards=True), lstm(2)]
        return keras.Sequential(stack)

    c.values, c.model, c.reference = [c.numbers(4, 3)], build(cudnn_lstm, cudnn_gru), build(L.LSTM, L.GRU)


@case(KERAS_3)
def bicubic_positions(c: Case) -> None:
    """TensorFlow rounds each position to 1/1024 of a pixel, which shows at these ratios."""
    c.each(c.input(5, 8, 1), L.Resizing(7, 3, "bicubic"), L.UpSampling2D(3, interpolation="bicubic"))
