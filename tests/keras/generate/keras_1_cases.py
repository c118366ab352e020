"""The layers of Keras 1, on whichever backend KERAS_BACKEND names."""

from __future__ import annotations

import importlib

from case import RELEASE, Case, case, keras
from case import layers as L
from lambda_cases import OF_X, function_of

KERAS_1 = RELEASE < (2, 0)
if KERAS_1 and keras.backend.backend() == "theano":
    importlib.import_module("theano.ifelse")  # Keras uses it without importing it.


def pictures(c: Case, ordering: str) -> None:
    keras.backend.set_image_dim_ordering(ordering)
    x, volume = c.input(5, 6, 7), c.input(3, 4, 5, 4)
    c.each(x, L.Convolution2D(2, 3, 2, activation="relu"), L.Convolution2D(2, 4, 3, border_mode="same"))
    c.each(x, L.Convolution2D(2, 3, 3, border_mode="same", subsample=(2, 2), bias=False))
    c.each(x, L.AtrousConvolution2D(2, 2, 2, atrous_rate=(2, 2)), L.GlobalMaxPooling2D(), L.Flatten())
    c.each(x, L.MaxPooling2D(), L.MaxPooling2D((3, 2), (2, 2), "same"), L.AveragePooling2D((3, 3), (2, 1), "same"))
    c.each(x, L.ZeroPadding2D((1, 2)), L.ZeroPadding2D((1, 2, 0, 3)), L.ZeroPadding2D({"left_pad": 1}))
    c.each(x, L.Cropping2D(((1, 1), (2, 1))), L.UpSampling2D((1, 2)), L.BatchNormalization(axis=1))
    c.each(volume, L.Convolution3D(2, 2, 3, 1), L.MaxPooling3D())
    if keras.backend.backend() == "tensorflow":
        shape = (None, 12, 13, 2) if ordering == "tf" else (None, 2, 14, 15)
        c.each(x, L.SeparableConvolution2D(2, 2, 3, depth_multiplier=2))
        c.each(x, L.Deconvolution2D(2, 3, 3, shape, subsample=(2, 2)), L.LocallyConnected2D(2, 4, 5))
        c.each(volume, L.ConvLSTM2D(2, 3, 2, border_mode="same"))


@case(KERAS_1)
def tf_ordering(c: Case) -> None:
    pictures(c, "tf")


@case(KERAS_1)
def th_ordering(c: Case) -> None:
    pictures(c, "th")


@case(KERAS_1)
def sequences(c: Case) -> None:
    x = c.input(5, 3)
    c.each(x, L.LSTM(2), L.LSTM(2, consume_less="gpu", go_backwards=True, return_sequences=True), L.SimpleRNN(2))
    c.each(x, L.GRU(2, dropout_W=0.5), L.GRU(2, consume_less="gpu"), L.TimeDistributed(L.Dense(2)))
    c.each(x, L.Convolution1D(2, 2, border_mode="same"), L.Convolution1D(2, 3, subsample_length=2))
    c.each(x, L.MaxPooling1D(2, 1), L.UpSampling1D(2), L.ZeroPadding1D((1, 2)), L.LocallyConnected1D(2, 3))
    c.each(x, L.Dropout(0.5), L.GaussianNoise(1.0), L.PReLU(), L.BatchNormalization(mode=2))
    c.each(c.masked([1, 1, 0, 1], [0, 1, 1, 0]), L.Bidirectional(L.LSTM(2, return_sequences=True)))
    c.containers += ["json"]


@case(KERAS_1)
def merges(c: Case) -> None:
    x, y = c.input(3), c.input(3)
    c.keep([L.merge([x, y], mode=mode) for mode in ("sum", "mul", "ave", "max", "concat", "dot", "cos")])
    c.keep(L.merge([x, y], mode=function_of("f = lambda xs: K.abs(xs[0] - xs[1])"), output_shape=(3,)))
    c.each(x, L.Lambda(function_of(OF_X[0])), keras.models.Sequential([L.Dense(2, input_dim=3), L.Dense(1)]))


@case(KERAS_1)
def branches(c: Case) -> None:
    c.values = [c.random.randint(0, 5, (2, 4)).astype("int32"), c.numbers(3)]
    words = keras.models.Sequential([L.Embedding(5, 3, input_length=4, mask_zero=True), L.GRU(2)])
    numbers = keras.models.Sequential([L.Dense(2, input_dim=3), L.BatchNormalization()])
    c.model = keras.models.Sequential([L.Merge([words, numbers], mode="concat"), L.Dense(2, activation="softmax")])
