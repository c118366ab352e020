"""Writes the ONNX project's node tests into a folder: those whose inputs and outputs are NumPy's number types.

Left out are training, ai.onnx.ml, image decoding, TF-IDF and Bernoulli.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from cases import write_case
from onnx.backend.test.case.node import collect_testcases

TYPES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 FLOAT DOUBLE"
NUMBER_TYPES = {onnx.TensorProto.DataType.Value(name) for name in TYPES.split()}
LEFT_OUT_DOMAINS = {"ai.onnx.ml", "ai.onnx.preview.training"}
LEFT_OUT_NAMES = ("test_training_", "test_image_decoder", "test_tfidf", "test_bernoulli")


def as_array(value: object) -> np.ndarray:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def main() -> None:
    warnings.simplefilter("ignore")
    count = 0
    for case in collect_testcases(None):
        graph = case.model.graph
        if (
            case.name.startswith(LEFT_OUT_NAMES)
            or any(node.domain in LEFT_OUT_DOMAINS for node in graph.node)
            or any(value.type.tensor_type.elem_type not in NUMBER_TYPES for value in [*graph.input, *graph.output])
        ):
            continue
        inputs, outputs = ([as_array(value) for value in values] for values in case.data_sets[0])
        folder = Path(sys.argv[1]) / case.name.removeprefix("test_")
        write_case(folder, case.model, inputs, outputs, f"each {case.rtol} {case.atol}")
        count += 1
    print(f"{count} node tests of onnx {onnx.__version__}")


if __name__ == "__main__":
    main()
