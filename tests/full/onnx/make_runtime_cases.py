"""Writes cases for what the node tests leave out, with ONNX Runtime's outputs.

These are old opsets, rarer options, control flow, functions, com.microsoft operators, and whole networks as
ONNX Runtime's own tools quantise them.
"""

import copy
import logging
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from cases import write_case
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import matmul_nbits_quantizer as n_bits
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

RANDOM = np.random.default_rng(0)
Case = tuple[str, onnx.ModelProto, list[np.ndarray]]


def floats(*shape: int) -> np.ndarray:
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def scales(*shape: int) -> np.ndarray:
    return RANDOM.uniform(0.01, 0.02, shape).astype(np.float32)


def codes(*shape: int) -> np.ndarray:
    return RANDOM.integers(0, 256, shape).astype(np.uint8)


def small_codes(*shape: int) -> np.ndarray:
    """Without VNNI, ONNX Runtime's products saturate for larger ones."""
    return RANDOM.integers(-64, 64, shape).astype(np.int8)


def ints(values: object, dtype: type = np.int32) -> np.ndarray:
    return np.array(values, dtype)


def one(
    name: str, kind: str, inputs: list[np.ndarray | None], outputs: int = 1, opset: int = 21, **attributes: Any
) -> Case:
    """A model of one node. Its first input is the model's, and the others are weights."""
    domain, _, operator = kind.rpartition(".")
    names = ["" if value is None else f"x{number}" for number, value in enumerate(inputs)]
    results = [f"y{number}" for number in range(outputs)]
    first, *weights = [(key, value) for key, value in zip(names, inputs, strict=True) if value is not None]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, domain=domain, **attributes)],
        name,
        [helper.make_tensor_value_info(first[0], helper.np_dtype_to_tensor_dtype(first[1].dtype), first[1].shape)],
        [helper.make_empty_tensor_value_info(result) for result in results],
        [numpy_helper.from_array(value, key) for key, value in weights],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return name, helper.make_model(graph, opset_imports=opsets, ir_version=10), [first[1]]


def standard() -> Iterator[Case]:
    image = floats(2, 6, 7, 9)
    yield one(
        "conv_grouped", "Conv", [image, floats(4, 3, 3, 2), floats(4)], group=2, dilations=[2, 1], pads=[1, 0, 2, 1]
    )
    yield one("conv_depthwise", "Conv", [image, floats(12, 1, 3, 3)], group=6, strides=[2, 2], auto_pad="SAME_LOWER")
    yield one(
        "conv_3d", "Conv", [floats(1, 2, 4, 5, 6), floats(3, 2, 2, 3, 2)], strides=[1, 2, 3], auto_pad="SAME_UPPER"
    )
    spread = [image, floats(6, 2, 3, 4), floats(4)]
    yield one("deconv_dilated", "ConvTranspose", spread, group=2, strides=[2, 3], dilations=[2, 2], pads=[1, 2, 0, 1])
    yield one("deconv_extended", "ConvTranspose", spread, group=2, strides=[4, 1], output_padding=[2, 0])
    yield one("deconv_same_lower", "ConvTranspose", spread, group=2, strides=[2, 3], auto_pad="SAME_LOWER")
    yield one("pool_places", "MaxPool", [image], 2, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1)
    regions = np.array([[0, 1, 1, 6, 5], [1, 0, 2, 14, 9]], np.float32)
    yield one("max_roi_pool", "MaxRoiPool", [image, regions], pooled_shape=[2, 3], spatial_scale=0.75)
    yield one(
        "roi_align_adaptive",
        "RoiAlign",
        [image, regions[:, 1:], ints([1, 0], np.int64)],
        output_height=2,
        output_width=3,
    )
    for mode in ("nearest", "linear"):
        yield one(f"resize_10_{mode}", "Resize", [image, np.array([1, 1, 0.6, 1.7], np.float32)], opset=10, mode=mode)
        yield one(f"upsample_7_{mode}", "Upsample", [image], opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 3.0])
    for mode in ("zeros", "border", "reflection"):
        yield one(f"grid_far_{mode}", "GridSample", [image, 3 * floats(2, 4, 5, 2)], padding_mode=mode)
    yield one("softmax_11", "Softmax", [image], opset=11, axis=2)
    yield one("hardmax_11", "Hardmax", [image], opset=11)
    yield one("clip_7", "Clip", [image], opset=7, min=-0.5)
    yield one("pad_7", "Pad", [image], opset=7, pads=[0, 0, 1, -2, 0, 1, -1, 2], value=1.5)
    yield one("slice_9", "Slice", [image], opset=9, starts=[1, -3], ends=[1000, -1], axes=[1, 3])
    yield one("split_11", "Split", [image], 2, opset=11, axis=-1, split=[4, 5])
    yield one("top_9", "TopK", [image], 2, opset=9, k=3, axis=1)
    yield one("reduce_11", "ReduceSum", [image], opset=11, axes=[-1, 1], keepdims=0)
    yield one(
        "einsum_three", "Einsum", [floats(2, 3, 4), floats(1, 4, 5), floats(5, 3)], equation="...ij,...jk,ki->...k"
    )
    yield one("det_5", "Det", [floats(3, 5, 5)])
    steps, lengths, state = floats(5, 3, 4), ints([5, 2, 3]), floats(2, 3, 6)

    def layer(gates: int) -> list[np.ndarray | None]:
        return [steps, floats(2, 6 * gates, 4), floats(2, 6 * gates, 6), floats(2, 12 * gates), lengths, state]

    both: dict[str, Any] = {"hidden_size": 6, "direction": "bidirectional"}
    yield one("lstm_lengths", "LSTM", [*layer(4), floats(2, 3, 6), floats(2, 18)], 3, **both)
    yield one("lstm_coupled", "LSTM", layer(4), 3, input_forget=1, clip=0.5, **both)
    yield one("gru_reset_after", "GRU", layer(3), 2, linear_before_reset=1, **both)
    yield one("gru_lengths", "GRU", layer(3), 2, **both)
    functions = {
        "activations": ["LeakyRelu", "HardSigmoid"],
        "activation_alpha": [0.3, 0.4],
        "activation_beta": [0.3, 0.3],
    }
    yield one("rnn_activations", "RNN", layer(1), 2, **both, **functions)
    emptied = [ints([5, 0, 3]) if value is lengths else value for value in layer(4)]
    yield one("lstm_empty_row", "LSTM", [*emptied, floats(2, 3, 6)], 3, **both)
    yield one("gru_empty_row", "GRU", [*layer(3)[:4], ints([0, 5, 3]), state], 2, **both)
    for size, stride, dilation in ((3, 2, 1), (2, 3, 1), (5, 4, 6), (7, 5, 3)):
        spacing: dict[str, Any] = {"strides": [stride, 2], "dilations": [dilation, 1], "pads": [1, 0, 0, 1]}
        yield one(f"deconv_{size}_{stride}", "ConvTranspose", [image, floats(6, 5, size, 3)], **spacing)
        blocks = ((31 - (size - 1) * dilation - 1) // stride + 1) * 3
        sizes = [ints([30, 7], np.int64), ints([size, 4], np.int64)]
        yield one(f"fold_{size}_{stride}", "Col2Im", [floats(2, size * 8, blocks), *sizes], **spacing)
    for kind in ("MaxPool", "AveragePool"):
        yield one(f"wide_{kind.lower()}", kind, [floats(2, 3, 20, 23)], kernel_shape=[13, 9], pads=[6, 4, 5, 0])


def experimental() -> Iterator[Case]:
    """ONNX has dropped these operators and forms, but files still have them."""
    image = floats(2, 3, 7, 9)
    yield one("image_scaler", "ImageScaler", [image], opset=7, scale=0.5, bias=[1.0, 2.0, 3.0])
    yield one("scale", "Scale", [image], opset=7, scale=1.5)
    for kind in ("Affine", "ParametricSoftplus", "ScaledTanh"):
        yield one(kind.lower(), kind, [image], opset=7, alpha=1.5, beta=-0.75)
    yield one("thresholded_relu_7", "ThresholdedRelu", [image], opset=7, alpha=0.25)
    yield one("crop_border", "Crop", [image], opset=7, border=[1, 2, 3, 0])
    yield one("crop_scale", "Crop", [image], opset=7, border=[1, 2, 0, 0], scale=[3, 5])
    yield one("dynamic_slice", "DynamicSlice", [image, ints([1, -4]), ints([99, -1]), ints([3, 2])], opset=9)
    for across in (0, 1):
        for divide in (0, 1):
            flags: dict[str, Any] = {"across_channels": across, "normalize_variance": divide}
            yield one(f"normalization_7_{across}{divide}", "MeanVarianceNormalization", [image], opset=7, **flags)


def long_axes() -> Iterator[Case]:
    for k, shape, axis in ((1, (150000,), 0), (50, (1, 150000), 1), (5, (1000, 7), 0), (700, (2, 9001), 1)):
        for largest in (0, 1):
            tied = np.round(floats(*shape) * 1000)
            yield one(f"top_{k}_{largest}", "TopK", [tied, ints([k], np.int64)], 2, axis=axis, largest=largest)
    yield one("long_sum", "CumSum", [floats(3, 70001), ints(1)])
    for length, step in ((400, 160), (512, 128), (4096, 1024)):
        inputs: list[np.ndarray | None] = [floats(2, 9000, 1), ints(step, np.int64), floats(length)]
        yield one(f"stft_{length}", "STFT", inputs)
    for length in (131, 786, 65536):
        yield one(f"dft_{length}", "DFT", [floats(2, length, 2)])
        yield one(f"dft_{length}_inverse", "DFT", [floats(2, length - 9, 2), ints(length, np.int64)], inverse=1)
        yield one(f"dft_{length}_real", "DFT", [floats(2, length, 1)], onesided=1)


def microsoft() -> Iterator[Case]:
    def own(name: str, kind: str, inputs: list[np.ndarray | None], outputs: int = 1, **attributes: Any) -> Case:
        return one(name, f"com.microsoft.{kind}", inputs, outputs, **attributes)

    x, vector, mask = floats(2, 5, 32), floats(32), ints([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
    for kind, extra in (("Gelu", []), ("QuickGelu", []), ("FastGelu", [vector]), ("BiasGelu", [vector])):
        yield own(kind.lower(), kind, [x, *extra])
    yield own(
        "skip_norm", "SkipLayerNormalization", [x, floats(2, 5, 32), vector, floats(32), floats(32)], epsilon=1e-5
    )
    yield own("skip_rms", "SkipSimplifiedLayerNormalization", [x, floats(2, 5, 32), vector], epsilon=1e-5)
    yield one("simplified_norm", "SimplifiedLayerNormalization", [x, vector], 2, opset=14, axis=-1)
    tables = [floats(9, 32), floats(7, 32), floats(2, 32), vector, floats(32)]
    yield own("embed_norm", "EmbedLayerNormalization", [mask * 7, 1 - mask, *tables, mask], 3)
    yield own("fused_matmul", "FusedMatMul", [x, floats(2, 5, 3)], transA=1, alpha=0.5)
    yield own("fused_gemm", "FusedGemm", [x[0], floats(32, 4), floats(4)], activation="LeakyRelu", activation_alpha=0.2)
    convolved = [floats(1, 2, 5, 5), floats(3, 2, 3, 3), floats(3)]
    yield own("fused_conv", "FusedConv", [*convolved], activation="Clip", activation_params=[0.0, 0.5])

    projected: list[np.ndarray | None] = [x, floats(32, 96) / 3, floats(96)]
    for name, padding in (("raw", mask), ("lengths", ints([5, 3])), ("ends_starts", ints([5, 4, 1, 2]))):
        yield own(f"attention_{name}", "Attention", [*projected, padding, None, floats(1, 4, 5, 5)], num_heads=4)
    yield own(
        "attention_past", "Attention", [*projected, None, floats(2, 2, 4, 3, 8)], 2, num_heads=4, unidirectional=1
    )
    yield own(
        "heads_bias", "MultiHeadAttention", [x, floats(2, 5, 32), floats(2, 5, 16), floats(80), mask], num_heads=4
    )
    yield own("heads_cached", "MultiHeadAttention", [x, floats(2, 4, 7, 8), floats(2, 4, 7, 8)], num_heads=4, scale=0.2)
    past: list[np.ndarray | None] = [None, None, None, floats(2, 4, 3, 8), floats(2, 4, 3, 8)]
    yield own("heads_past", "MultiHeadAttention", [x, x[::-1], -x, *past], 3, num_heads=4, unidirectional=1)
    for keys in (3, 7):
        unequal = [x, floats(2, keys, 32), floats(2, keys, 32)]
        yield own(f"heads_causal_{keys}", "MultiHeadAttention", [*unequal], num_heads=4, unidirectional=1)
    cos, sin = floats(12, 8), floats(12, 8)
    yield own("rotary_offset", "RotaryEmbedding", [x, ints([3], np.int64), cos, sin], interleaved=1)
    in_part = [x, (mask * 4).astype(np.int64), floats(12, 2), floats(12, 2)]
    yield own("rotary_partial", "RotaryEmbedding", [*in_part], num_heads=4, rotary_embedding_dim=4)
    grouped: dict[str, Any] = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    prompt = [floats(2, 5, 128), None, None, None, None, ints([4, 4]), ints(5), cos, sin]
    yield own("grouped_prompt", "GroupQueryAttention", prompt, 3, local_window_size=2, softcap=2.0, **grouped)
    step = [floats(2, 1, 64), floats(2, 1, 32), floats(2, 1, 32), floats(2, 2, 6, 16), floats(2, 2, 6, 16)]
    yield own("grouped_step", "GroupQueryAttention", [*step, ints([6, 6]), ints(7), cos, sin], 3, **grouped)
    for cache in step[3:]:
        cache[0, :, 4:] = cache[1, :, 2:] = 0
    yield own("grouped_buffer", "GroupQueryAttention", [*step, ints([4, 2]), ints(5), cos, sin], 3, **grouped)

    for bits in (2, 4, 8):
        packed: list[np.ndarray | None] = [floats(2, 3, 72), codes(5, 3, 4 * bits), scales(5, 3)]
        sizes: dict[str, Any] = {"K": 72, "N": 5, "bits": bits, "block_size": 32}
        yield own(f"n_bits_{bits}", "MatMulNBits", packed, **sizes)
        yield own(
            f"n_bits_{bits}_zero", "MatMulNBits", [*packed, codes(5, (3 * bits + 7) // 8), None, floats(5)], **sizes
        )
    embedded = [codes(9, 32), mask * 7, scales(9, 4), codes(9, 2)]
    yield own("gather_quantized", "GatherBlockQuantized", [*embedded], block_size=16)
    weights = small_codes(32, 96)
    yield own("dynamic_matmul", "DynamicQuantizeMatMul", [x, weights, scales(96), None, floats(96)])
    yield own("matmul_to_float", "MatMulIntegerToFloat", [codes(2, 5, 32), weights, scales(1), scales(96), codes(1)])
    attended = [codes(2, 5, 32), weights, floats(96), scales() / 2, scales() / 2, mask, ints(128, np.uint8)]
    yield own("quantized_attention", "QAttention", [*attended], num_heads=4)


def parsed(name: str, text: str, *inputs: np.ndarray) -> Case:
    header = '<ir_version: 10, opset_import: ["": 18, "local": 1]>'
    return name, onnx.parser.parse_model(header + text), list(inputs)


def control_flow() -> Iterator[Case]:
    choice = """g (float[N] x) => (float[M] y) {
        zero = Constant<value_float = 0.0>()
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, zero)
        y = If(positive) <then_branch = a () => (float[M] p) { p = Exp(x) },
            else_branch = b () => (float[M] q) { q = %s }>
    }"""
    for sign, values in (("positive", scales(5)), ("negative", -scales(5))):
        yield parsed(f"if_{sign}", choice % "Neg(x)", values)
        yield parsed(f"if_shapes_{sign}", choice % "Concat<axis = 0>(x, x)", values)
    doubling = """g (float[N] x, int64 limit) => (float[N] y %s) {
        go = Constant<value = bool {1}>()
        y %s = Loop(%s, go, x) <body = b (int64 i, bool c, float[N] v) => (bool more, float[N] w %s) {
            w = Add(v, v)
            seen = Cast<to = 1>(i)
            one = Constant<value_float = 1.0>()
            peak = ReduceMax<keepdims = 0>(w)
            more = Less(peak, one)
        }>
    }"""
    for name, limit in (("while", '""'), ("limited", "limit")):
        yield parsed(f"loop_{name}", doubling % ("", "", limit, ""), scales(3), ints(4, np.int64))
        stacked = doubling % (", float[T] steps", ", steps", limit, ", float seen")
        yield parsed(f"loop_{name}_stack", stacked, scales(3), ints(4, np.int64))
    growing = """g (float[N] x) => (float[M] y, float[K] z) {
        three = Constant<value_int = 3>()
        none = SequenceEmpty()
        y, all = Loop(three, "", x, none) <body = b (int64 i, bool c, float[] v, seq(float[]) s)
                => (bool d, float[] w, seq(float[]) t) {
            d = Identity(c)
            w = Concat<axis = 0>(v, x)
            t = SequenceInsert(s, v)
        }>
        z = ConcatFromSequence<axis = 0>(all)
    }"""
    yield parsed("loop_growing", growing, floats(2))
    sequences = """g (float[4, 3] x) => (float[3, 3] y, int64 n) {
        rows = SplitToSequence<keepdims = 0>(x)
        one = Constant<value_int = 1>()
        fewer = SequenceErase(rows, one)
        first = SequenceAt(fewer, one)
        mapped = SequenceMap(fewer, first) <body = b (float[3] a, float[3] c) => (float[3] d) { d = Mul(a, c) }>
        y = ConcatFromSequence<axis = 1, new_axis = 1>(mapped)
        n = SequenceLength(mapped)
    }"""
    yield parsed("sequences", sequences, floats(4, 3))
    scanning = """g (float[3] s, float[3, 5] x) => (float[3] t, float[3, 5] y) {
        t, y = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[3] a, float[3] c) => (float[3] d, float[3] e) { d = Add(a, c) e = Mul(d, s) }>
    }"""
    yield parsed("scan_backwards", scanning, floats(3), floats(3, 5))
    functions = """g (float[N] x) => (float[N] y) { t = local.Twice<slope = 0.25>(x) y = local.Leak(t) }
        <domain: "local", opset_import: ["": 18]> Leak <alpha: float = 0.5> (a) => (b) {
            b = LeakyRelu<alpha: float = @alpha>(a)
        }
        <domain: "local", opset_import: ["": 18, "local": 1]> Twice <slope> (a) => (b) {
            t = local.Leak<alpha: float = @slope>(a)
            b = local.Leak<alpha: float = @slope>(t)
        }"""
    yield parsed("functions", functions, floats(7))
    selecting = """g (float[N] x) => (float[M] y) {
        zero = Constant<value_float = 0.0>()
        e = Exp(x)
        positive = Greater(x, zero)
        places = NonZero(positive)
        rows = Transpose(places)
        kept = GatherND(e, rows)
        y = Softmax(kept)
    }"""
    yield parsed("non_zero_then_more", selecting, floats(23))


class Batches(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self.batches = iter([{"x": images}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def with_weights(name: str, text: str, x: np.ndarray, shapes: Mapping[str, Sequence[int]]) -> Case:
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18, "com.microsoft": 1]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(floats(*shape), key) for key, shape in shapes.items())
    return name, model, [x]


def converted(case: Case, suffix: str, convert: Callable[[Path, Path], None]) -> Case:
    name, model, inputs = case
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder) / "source.onnx", Path(folder) / "target.onnx"
        onnx.save(model, source)
        convert(source, target)
        return f"{name}_{suffix}", onnx.load(target), inputs


def dynamically(case: Case, suffix: str, **options: Any) -> Case:
    return converted(case, suffix, partial(quantization.quantize_dynamic, **options))


def in_each_style(case: Case) -> Iterator[Case]:
    yield dynamically(case, "dynamic", weight_type=quantization.QuantType.QUInt8)
    options = {"per_channel": True, "reduce_range": True, "activation_type": quantization.QuantType.QUInt8}
    for style in (quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator):
        static = partial(
            quantization.quantize_static,
            calibration_data_reader=Batches(case[2][0]),
            quant_format=style,
            extra_options={"ForceQuantizeNoInputCheck": True},
            **options,
        )
        yield converted(case, style.name.lower(), static)


def quantized() -> Iterator[Case]:
    text = """g (float[2, 3, 8, 8] x) => (float[2, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
        b = LeakyRelu(a)
        c = Conv<pads = [1, 1, 1, 1], group = 4>(b, w2)
        d = Sigmoid(c)
        e = Mul(c, d)
        f = Add(e, b)
        g = Concat<axis = 1>(f, b)
        h = AveragePool<kernel_shape = [2, 2]>(g)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        k = MatMul(j, w3)
        l = Gemm<transB = 1>(k, w4, b4)
        y = Softmax(l)
    }"""
    shapes = {"w1": (4, 3, 3, 3), "b1": (4,), "w2": (4, 1, 3, 3), "w3": (8, 6), "w4": (5, 6), "b4": (5,)}
    images = floats(2, 3, 8, 8)
    yield from in_each_style(with_weights("quantized", text, images, shapes))
    text = """g (float[2, 4, 8, 8] x) => (float[2, 4, 8, 8] y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
        a = Conv(x, w1)
        b = ConvTranspose<strides = [2, 2]>(a, w2)
        c = Pad(b, pads)
        d = MaxPool<kernel_shape = [4, 4], strides = [2, 2]>(c)
        e = Relu(d)
        f = Greater(x, w3)
        y = Where(f, e, a)
    }"""
    shapes = {"w1": (4, 4, 1, 1), "w2": (4, 4, 2, 2), "w3": (8,)}
    yield from in_each_style(with_weights("quantized_where", text, floats(2, 4, 8, 8), shapes))

    text = """g (float[5, 1, 4] x) => (float[5, 2, 1, 6] y, float[2, 1, 6] h, float[2, 1, 6] c) {
        y, h, c = LSTM<hidden_size = 6, direction = "bidirectional">(x, w, r, b)
    }"""
    lstm = with_weights("lstm", text, floats(5, 1, 4), {"w": (2, 24, 4), "r": (2, 24, 6), "b": (2, 48)})
    yield dynamically(lstm, "by_channel", per_channel=True, reduce_range=True)
    yield dynamically(lstm, "by_tensor", reduce_range=True)
    text = """g (int32[2, 5] x) => (float[2, 5, 32] y, int32[2] n) {
        y, n = com.microsoft.EmbedLayerNormalization(x, x, words, places, segments, gamma, beta)
    }"""
    shapes = {"words": (9, 32), "places": (7, 32), "segments": (9, 32), "gamma": (32,), "beta": (32,)}
    yield dynamically(with_weights("embed_norm", text, ints(codes(2, 5) % 9), shapes), "quantized")


def few_bits() -> Iterator[Case]:
    text = """g (int64[3] x) => (float[3, 7] y) { rows = Gather(table, x) y = MatMul(rows, w) }"""
    _, model, inputs = with_weights("", text, ints([4, 0, 8], np.int64), {"table": (9, 112), "w": (112, 7)})
    for kind, name in enumerate(("fp4", "nf4")):
        packer = MatMulBnb4Quantizer(copy.deepcopy(model), kind, 32)
        packer.process()
        yield f"bnb4_{name}", packer.model.model, inputs
    both = ("MatMul", "Gather")
    configs = {
        "symmetric": n_bits.DefaultWeightOnlyQuantConfig(32, is_symmetric=True, op_types_to_quantize=both),
        "offset": n_bits.DefaultWeightOnlyQuantConfig(32, op_types_to_quantize=both, accuracy_level=1),
        "pairs": n_bits.DefaultWeightOnlyQuantConfig(32, quant_format=quantization.QuantFormat.QDQ),
        "nearest": n_bits.RTNWeightOnlyQuantConfig(),
    }
    for name, config in configs.items():
        quantizer = n_bits.MatMulNBitsQuantizer(copy.deepcopy(model), block_size=32, algo_config=config)
        quantizer.process()
        yield f"n_bits_{name}", quantizer.model.model, inputs


def main() -> None:
    logging.disable(logging.WARNING)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    for family in (standard, experimental, long_axes, microsoft, control_flow, quantized, few_bits):
        for name, model, inputs in family():
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            feeds = {
                value.name: np.array(array, order="C")
                for value, array in zip(session.get_inputs(), inputs, strict=True)
            }
            write_case(Path(sys.argv[1]) / name, model, inputs, session.run(None, feeds))


if __name__ == "__main__":
    main()
