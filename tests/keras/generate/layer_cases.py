"""Every stock layer with its options, many to a model."""

import numpy as np
from case import KERAS_3, RELEASE, Case, case, keras
from case import layers as L

FIRST = {"data_format": "channels_first"}


@case()
def activations(c: Case) -> None:
    x = c.input(3, 4, low=-7, high=7)
    names = "linear relu elu selu gelu sigmoid hard_sigmoid swish mish softplus softsign exponential tanh softmax"
    if KERAS_3:
        names += " relu6 leaky_relu celu log_sigmoid sparse_sigmoid silu hard_silu squareplus sparse_plus"
        names += " hard_tanh tanh_shrink soft_shrink hard_shrink log_softmax glu sparsemax"
    c.each(x, *(L.Activation(name, name=f"as_{name}") for name in names.split()))
    c.each(x, L.ReLU(), L.ReLU(6.0), L.ReLU(4.0, 0.1, 1.5), L.ReLU(negative_slope=0.2), L.ELU(0.7))
    c.each(x, L.LeakyReLU(), L.LeakyReLU(0.05), L.PReLU(), L.PReLU(shared_axes=[1]))
    c.each(x, L.Softmax(), L.Softmax(1), L.Softmax([1, 2]), L.Dense(2, activation=L.LeakyReLU(0.4)))
    if not KERAS_3:
        c.each(x, L.ThresholdedReLU(0.8))


@case()
def core(c: Case) -> None:
    x = c.input(3, 5)
    c.each(x, L.Dense(7, activation="relu"), L.Dense(2, use_bias=False), L.Identity())
    c.each(
        x,
        L.EinsumDense("abc,cd->abd", (None, 4), bias_axes="d", activation="tanh"),
        L.EinsumDense("abc,cde->abde", (3, 2, 4), bias_axes="be"),
        L.EinsumDense("...x,xy->...y", 4, bias_axes="y"),
        L.EinsumDense("ab...,bc->ac...", 4, bias_axes="c"),
    )
    c.each(x, L.Dropout(0.5), L.SpatialDropout1D(0.5), L.GaussianNoise(1.0), L.GaussianDropout(0.5))
    c.each(x, L.AlphaDropout(0.5), L.ActivityRegularization(0.1), L.SpectralNormalization(L.Dense(3)))
    c.each(c.input(2, 2, 2), L.SpatialDropout2D(0.5))
    c.each(c.input(1, 2, 1, 2), L.SpatialDropout3D(0.5))
    # 2049 is not a float16, and indices may come as floats.
    c.each(c.given(np.array([[2049.0, 0, 3.9], [1, 2, 2050]], "float32")), L.Embedding(2051, 1))
    tokens = c.given(np.array([[1, 0, 3], [4, 2, 2]], "int32"))
    c.each(tokens, L.Embedding(5, 3))
    if KERAS_3:
        c.each(x, L.TernaryDense(4), L.TernaryDense(4, threshold=0.3))
        for layer in L.ReversibleEmbedding(5, 5), L.ReversibleEmbedding(5, 5, False, logit_soft_cap=1.5):
            c.keep(layer(tokens), layer(x, reverse=True))


@case()
def convolution(c: Case) -> None:
    c.each(
        c.input(11, 4, free=(0, 1)),
        L.Conv1D(3, 3, strides=2, activation="relu"),
        L.Conv1D(2, 3, padding="causal", dilation_rate=2),
        L.Conv1D(6, 4, padding="same", groups=2),
        L.DepthwiseConv1D(3, depth_multiplier=2, padding="same", strides=2),
        L.SeparableConv1D(3, 2, depth_multiplier=2, use_bias=False),
    )
    c.each(
        c.input(7, 6, 4, free=(0, 1, 2)),
        L.Conv2D(3, (2, 3), strides=(2, 1), padding="same"),
        L.Conv2D(2, 3, dilation_rate=(2, 1), use_bias=False),
        L.Conv2D(4, 3, strides=2, padding="same", groups=4),
        L.DepthwiseConv2D(3, strides=2, padding="same"),
        L.DepthwiseConv2D(2, depth_multiplier=2, dilation_rate=2),
        L.SeparableConv2D(3, 3, padding="same", strides=2, activation="tanh"),
    )
    c.each(c.input(4, 3, 5, 2), L.Conv3D(2, (2, 2, 3), strides=(2, 1, 2), padding="same"), L.Conv3D(1, 2))
    if not KERAS_3:
        c.each(c.input(7, 2), L.LocallyConnected1D(2, 3, strides=2))
        c.each(c.input(4, 5, 3), L.LocallyConnected2D(2, (2, 3), (1, 2)), L.LocallyConnected2D(2, 2, **FIRST))


@case()
def transposed_convolution(c: Case) -> None:
    c.each(
        c.input(4, 2),
        L.Conv1DTranspose(2, 3, strides=2),
        L.Conv1DTranspose(2, 2, strides=3),
        L.Conv1DTranspose(2, 1, strides=2, padding="same"),
        L.Conv1DTranspose(2, 4, strides=2, padding="same", use_bias=False),
    )
    c.each(
        c.input(3, 4, 3),
        L.Conv2DTranspose(2, 3, strides=2, padding="same", activation="relu"),
        L.Conv2DTranspose(1, (3, 2), dilation_rate=2),
        L.Conv2DTranspose(1, (3, 5), strides=(2, 3), padding="same", output_padding=(0, 1)),
        L.Conv2DTranspose(1, 3, strides=2, output_padding=1),
    )
    c.each(c.input(2, 2, 3, 2), L.Conv3DTranspose(1, (2, 3, 2), strides=(2, 1, 2), padding="same"))


@case()
def pooling(c: Case) -> None:
    for rank, x in enumerate([c.input(7, 3), c.input(5, 6, 2), c.input(3, 4, 5, 1)], 1):
        for kind in "Max", "Average":
            pool, whole = (getattr(L, f"{scope}{kind}Pooling{rank}D") for scope in ("", "Global"))
            c.each(x, pool(2), pool(3, strides=2, padding="same"), whole(keepdims=rank == 2))
            if KERAS_3:
                c.each(x, getattr(L, f"Adaptive{kind}Pooling{rank}D")((4, 3, 2)[-rank:]))


@case()
def channels_first(c: Case) -> None:
    x = c.input(3, 5, 4)
    c.each(x, L.Flatten(**FIRST), L.GlobalAveragePooling2D(**FIRST), L.BatchNormalization(axis=1))
    c.each(x, L.ZeroPadding2D((1, 0), **FIRST), L.Cropping2D((0, 1), **FIRST), L.UpSampling2D((1, 2), **FIRST))
    c.each(x, L.Conv2D(2, 3, padding="same", **FIRST), L.MaxPooling2D(**FIRST), L.AveragePooling2D(2, **FIRST))
    c.each(x, L.DepthwiseConv2D(2, **FIRST), L.SeparableConv2D(2, 3, **FIRST))
    c.each(x, L.Conv2DTranspose(1, 2, strides=2, **FIRST), L.ConvLSTM1D(2, 2, return_state=True, **FIRST))
    c.each(c.input(3, 5), L.Conv1D(2, 2, **FIRST), L.GlobalMaxPooling1D(**FIRST))


@case()
def normalization(c: Case) -> None:
    x = c.input(3, 2, 6)
    c.each(x, L.BatchNormalization(), L.BatchNormalization(axis=2, scale=False, epsilon=0.1))
    c.each(x, L.BatchNormalization(center=False, trainable=False), L.BatchNormalization(renorm=True))
    c.each(x, L.LayerNormalization(), L.LayerNormalization([1, 3], center=False), L.LayerNormalization(1))
    c.each(x, L.GroupNormalization(2), L.GroupNormalization(-1, scale=False), L.GroupNormalization(3, axis=1))
    c.each(x, L.UnitNormalization(), L.UnitNormalization([1, 2]))
    c.each(x, L.Rescaling(0.5, -1), L.Rescaling([1, 2, 3, 4, 5, 6.0]))
    c.each(x, L.Normalization(1, mean=[1.0, 2, 3], variance=[4.0, 5, 6]))
    c.each(x, L.Normalization(None, mean=1.0, variance=4.0, invert=True))
    for layer in L.Normalization(), L.Normalization((1, 2)):
        layer.adapt(c.numbers(3, 2, 6))
        c.each(x, layer)
    if KERAS_3:
        c.each(x, L.RMSNormalization(), L.RMSNormalization([2, 3]), L.LayerNormalization(rms_scaling=True))
    else:
        c.each(x, L.BatchNormalization([1, 3]))


@case()
def merging(c: Case) -> None:
    a, b, row = c.input(2, 3), c.input(2, 3), c.input(3)
    c.each([a, b, row], L.Add(), L.Multiply(), L.Average(), L.Maximum(), L.Minimum())
    c.each([a, b], L.Subtract(), L.Concatenate(), L.Concatenate(1), L.Dot(2), L.Dot((1, 1), normalize=True))
    c.keep(L.Dot(-1)([row, row]), L.Dot((2, 1))([a, row]))


@case()
def reshaping(c: Case) -> None:
    line, picture, volume = c.input(4, 2), c.input(3, 4, 2), c.input(2, 3, 2, 1)
    c.each(picture, L.Flatten(), L.Reshape((-1, 3)), L.Permute((3, 1, 2)))
    c.each(c.input(3), L.RepeatVector(2))
    c.each(line, L.ZeroPadding1D((1, 2)), L.Cropping1D((1, 0)), L.UpSampling1D(3))
    c.each(picture, L.ZeroPadding2D(((1, 0), (0, 2))), L.Cropping2D(((0, 1), (2, 1))), L.UpSampling2D((1, 2)))
    c.each(volume, L.ZeroPadding3D((0, 1, 0)), L.Cropping3D(((1, 0), (0, 1), (0, 0))), L.UpSampling3D((2, 1, 2)))
    c.each(picture, *(L.UpSampling2D(interpolation=way) for way in ("bilinear", "bicubic", "lanczos3")))


@case()
def pictures(c: Case) -> None:
    x = c.input(6, 9, 2, low=0, high=255)
    c.each(x, *(L.Resizing(4, 12, way) for way in ("bilinear", "nearest", "bicubic", "lanczos5")))
    c.each(x, L.Resizing(4, 4, crop_to_aspect_ratio=True), L.CenterCrop(3, 4), L.CenterCrop(8, 4))
    c.each(c.given(c.numbers(3, 3, 1, low=0, high=255).astype("uint8")), L.Resizing(4, 2))
    if KERAS_3:
        c.each(x, L.Resizing(4, 4, antialias=True), L.Resizing(4, 4, pad_to_aspect_ratio=True, fill_value=9.0))
        c.each(x, L.AutoContrast(), L.ContrastLimitedAdaptiveHistogramEqualization(tile_grid_size=(2, 2)))
        c.each(x, L.Pipeline([L.Rescaling(0.5), L.CenterCrop(2, 2)]))
    else:
        c.each(x, L.RandomCrop(3, 3), *(L.Resizing(4, 4, way) for way in ("area", "gaussian", "mitchellcubic")))


@case()
def augmentation(c: Case) -> None:
    chain = [L.RandomFlip(), L.RandomRotation(0.3), L.RandomZoom(0.3), L.RandomTranslation(0.3, 0.3)]
    chain += [L.RandomBrightness(0.3), L.RandomContrast(0.3)]
    if KERAS_3:
        plain = "AugMix CutMix MixUp Mosaic RandAugment RandomColorJitter RandomElasticTransform"
        plain += " RandomErasing RandomGaussianBlur RandomGrayscale RandomInvert RandomPerspective RandomShear"
        chain += [getattr(L, name)() for name in plain.split()]
        chain += [L.RandomColorDegeneration(0.5), L.RandomHue(0.5), L.RandomSaturation(0.5), L.Solarization()]
        chain += [L.RandomSharpness(0.5), L.RandomPosterization(4), L.MaxNumBoundingBoxes(2), L.RandomCrop(4, 4)]
        chain += [L.Pipeline([L.Equalization(), L.Rescaling(2)])]
        c.containers = ["keras"]  # Keras cannot write this Pipeline to the other.
    else:
        chain += [L.RandomHeight(0.3), L.RandomWidth(0.3)]
    x = c.input(4, 4, 3, low=0, high=255)
    for layer in chain:
        x = layer(x)
    c.keep(x)


@case()
def encoding(c: Case) -> None:
    tokens = c.given(np.array([[1, 0, 3, 3], [12, 2, 7, 40]], "int64"))
    small = c.given(np.array([[1, 0, 3, 3], [2, 2, 2, 4]], "int32"))
    c.each(small, L.CategoryEncoding(5, "multi_hot"), L.CategoryEncoding(5, "count"))
    c.each(c.given(np.array([[1], [3]], "int32")), L.CategoryEncoding(4, "one_hot"))
    adapted = L.Discretization(num_bins=4)
    adapted.adapt(c.numbers(50))
    c.each(c.input(6), L.Discretization([-1.0, 0.0, 0.5]), L.Discretization([0.0], output_mode="count"), adapted)
    learnt = L.IntegerLookup()
    learnt.adapt(np.array([7, 7, 12, 3]))
    known = {"vocabulary": [12, 3, 7]}
    c.each(tokens, learnt, L.IntegerLookup(**known, mask_token=0, num_oov_indices=2))
    c.each(tokens, L.IntegerLookup(**known, output_mode="count"), L.IntegerLookup(**known, invert=True))
    c.containers = ["keras"]


@case(KERAS_3)
def audio(c: Case) -> None:
    x = c.input(20, 2)
    c.each(x, *(L.STFTSpectrogram(mode, 8, 5) for mode in ("log", "magnitude", "psd", "real", "imag", "stft")))
    c.each(x, L.STFTSpectrogram("log", 6, 5, padding="same", expand_dims=True))
    c.each(
        c.input(40),
        L.MelSpectrogram(16, 8, num_mel_bins=4, top_db=15),
        L.MelSpectrogram(16, 8, 11, "hamming", num_mel_bins=3, power_to_db=False, mag_exp=1),
    )


@case()
def attention(c: Case) -> None:
    q, v, k = c.input(3, 4), c.input(5, 4), c.input(5, 4)
    c.each([q, v], L.Attention(), L.AdditiveAttention(), L.Attention(use_scale=True, score_mode="concat"))
    c.keep(L.Attention(use_scale=True)([q, v, k], return_attention_scores=True, use_causal_mask=True))
    allowed = c.given(np.tril(np.ones((2, 3, 5), bool), 1))
    c.keep(L.MultiHeadAttention(2, 3)(q, v, k, attention_mask=allowed))
    c.keep(L.MultiHeadAttention(2, 3, 2, use_bias=False, output_shape=(2, 3))(v, v, use_causal_mask=True))
    picture = c.input(2, 3, 4)
    c.keep(L.MultiHeadAttention(2, 2)(picture, picture, return_attention_scores=True))
    c.keep(L.MultiHeadAttention(1, 2, attention_axes=2)(picture, picture))
    if KERAS_3:
        c.keep(L.GroupQueryAttention(2, 4, 2)(q, v, return_attention_scores=True))
        c.keep(L.GroupQueryAttention(2, 2, 1, use_gate=True)(q, v))
        c.keep(L.MultiHeadAttention(2, 2, use_gate=True, sliding_window=2)(v, v))


@case()
def recurrent(c: Case) -> None:
    x, h, m = c.input(5, 3, free=(0, 1)), c.input(2), c.input(2)
    everything = {"return_sequences": True, "return_state": True}
    c.each(x, L.SimpleRNN(2), L.LSTM(2, **everything), L.GRU(2, go_backwards=True, return_sequences=True))
    c.each(x, L.GRU(2, reset_after=False, recurrent_activation="hard_sigmoid"), L.LSTM(2, "relu", use_bias=False))
    c.keep(L.LSTM(2)(x, initial_state=[h, m]), L.GRU(2)(x, initial_state=h))
    c.keep(L.LSTMCell(2)(h, [m, h]), L.GRUCell(2)(h, [m])[0])
    c.each(x, L.RNN(L.LSTMCell(2)), L.RNN([L.GRUCell(3), L.SimpleRNNCell(2), L.GRUCell(2)], go_backwards=True))


@case()
def wrappers(c: Case) -> None:
    x, h, m = c.input(4, 3), c.input(2), c.input(2)
    c.each(x, L.Bidirectional(L.LSTM(2, return_sequences=True, return_state=True)))
    c.each(x, *(L.Bidirectional(L.SimpleRNN(2), mode) for mode in ("sum", "ave", "mul", None)))
    c.each(x, L.Bidirectional(L.SimpleRNN(2), backward_layer=L.GRU(3, go_backwards=True)))
    c.keep(L.Bidirectional(L.GRU(2))(x, initial_state=[h, m]))
    frames = c.input(3, 4, 3, 2)
    inner = keras.Sequential([L.Conv2D(2, 2), L.BatchNormalization(), L.Flatten(), L.Dense(2)])
    c.each(frames, L.TimeDistributed(inner), L.TimeDistributed(L.MaxPooling2D()))


@case()
def convolutional_lstm(c: Case) -> None:
    c.each(c.input(3, 5, 2), L.ConvLSTM1D(2, 2, strides=2, go_backwards=True, return_sequences=True))
    c.each(c.input(3, 4, 3, 2), L.ConvLSTM2D(2, 3, padding="same", return_state=True))
    c.each(c.input(2, 2, 3, 2, 1), L.ConvLSTM3D(1, 2))


@case()
def long_sequence(c: Case) -> None:
    c.each(c.input(1000, 1), L.LSTM(5))
    c.containers = ["h5"]


@case()
def stateful(c: Case) -> None:
    c.each(c.input(3, 2, free=()), L.LSTM(2, stateful=True), L.Bidirectional(L.SimpleRNN(2, stateful=True)))
    c.runs = 3


@case(RELEASE >= (2, 4))
def masked_sequences(c: Case) -> None:
    x = c.masked([1, 0, 1, 1, 0], [0, 1, 1, 0, 0], free=(0, 1))
    c.each(x, L.LSTM(2, return_sequences=True, return_state=True), L.GRU(2, go_backwards=True))
    c.each(x, L.SimpleRNN(2, return_sequences=True, zero_output_for_mask=True))
    c.each(x, L.Bidirectional(L.GRU(2, return_sequences=True)))
    # The average shows whether the mask came through.
    between = [L.Dense(2), L.Conv1D(2, 1), L.LayerNormalization(), L.TimeDistributed(L.Dense(2)), L.Rescaling(2, 1)]
    between += [keras.Sequential([L.Dense(2), L.ReLU()]), L.SimpleRNN(2, return_sequences=True)]
    c.keep([L.GlobalAveragePooling1D()(layer(x)) for layer in between])
    tokens = c.given(np.array([[3, 1, 0, 0], [2, 0, 4, 1]], "int32"))
    c.keep(L.SimpleRNN(2)(L.Embedding(5, 2, mask_zero=True)(tokens)))


@case(RELEASE >= (2, 4))
def masked_calls(c: Case) -> None:
    """Initial states make Keras 3 overlook the mask that a sequence carries, but not one that is an argument."""
    x, h, m = c.masked([1, 0, 1, 0], [0, 1, 1, 0]), c.input(2), c.input(2)
    c.keep(L.LSTM(2)(x, initial_state=[h, m]), L.GRU(2)(x, h), L.SimpleRNN(2, unroll=True)(x))
    c.keep(L.GlobalAveragePooling1D()(L.Bidirectional(L.GRU(2, return_sequences=True))(x, initial_state=[h, m])))
    c.keep(L.GRU(2)(x, initial_state=h, mask=c.given(np.array([[0, 1, 1, 0], [1, 1, 0, 1]], bool))))
    c.keep([L.GlobalAveragePooling1D()(layer(x)) for layer in (L.Identity(), L.SpectralNormalization(L.Dense(2)))])
    plain = c.input(2, 3)
    c.keep(L.MultiHeadAttention(1, 2)(plain, plain), L.LayerNormalization([2, 1])(plain))
    c.containers = ["keras" if KERAS_3 else "json"]


@case(RELEASE >= (2, 4))
def masked_merges(c: Case) -> None:
    a, b = (
        L.Dense(3)(c.masked(*rows, free=())) for rows in ([[1, 1, 0, 0], [1, 0, 1, 1]], [[1, 0, 1, 0], [1, 1, 1, 0]])
    )
    plain = c.input(4, 3, free=())
    for pair in [a, b], [a, plain]:
        for merge in L.Add, L.Multiply, L.Maximum, L.Concatenate:
            merged = merge()(pair)
            c.keep(merged, L.GlobalAveragePooling1D()(merged))


@case(RELEASE >= (2, 4))
def masked_attention(c: Case) -> None:
    def pair() -> list:
        return [c.masked([1, 1, 0], [1, 0, 1]), L.Dense(3)(c.masked([1, 0, 1], [0, 0, 0]))]

    if not (3, 0) <= RELEASE < (3, 12):  # There it cannot broadcast a mask.
        c.keep(L.Attention()(pair()))
    c.keep(L.MultiHeadAttention(2, 2)(*pair()))
    c.keep(L.MultiHeadAttention(2, 2)(*pair(), return_attention_scores=True))
    # Some releases take the mask off `x` here, so that the sum has none.
    x = c.masked([1, 1, 0], [1, 0, 1])
    for _ in range(2):
        x = L.Add()([x, L.MultiHeadAttention(2, 2)(x, x)])
    c.keep(L.GlobalAveragePooling1D()(x))
    c.keep(L.Softmax()(c.input(3), mask=c.given(np.array([[1, 0, 1], [0, 0, 0]], bool))))
