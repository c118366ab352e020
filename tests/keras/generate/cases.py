"""Writes small models with the installed Keras, and what it computes with them, into one zip.

    cases.py FOLDER [CASE...]

The zip is named after the release. It has a folder for each case, with the model in each container,
`input_N.npy`, and `expected_N.npy` (`expected_N.R.npy` for each later run of a stateful model).
"""

from __future__ import annotations

import argparse
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import graph_cases  # noqa: F401
import keras_1_cases  # noqa: F401
import lambda_cases  # noqa: F401
import layer_cases  # noqa: F401
import numpy as np
import operation_cases  # noqa: F401
import variants
from case import CASES, KERAS_3, RELEASE, Case, keras

ON_THEANO = keras.backend.backend() == "theano"


def shake(model: Any, random: np.random.RandomState) -> None:
    """Gives every weight values that tell it from the others, in few digits so that the zip stays small."""
    for weight in model.weights:
        name = getattr(weight, "name", "vocabulary")
        if any(word in name for word in ("count", "summary", "vocabulary", "real_kernel", "imag_kernel")):
            continue
        low = 16 if "variance" in name or "std" in name else -48
        value = random.randint(low, 49, tuple((weight.get_value() if ON_THEANO else weight).shape)) / 64
        if KERAS_3:
            weight.assign(value)
        else:
            keras.backend.set_value(weight, value)
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()


def save(case: Case, model: Any, container: str, folder: Path) -> None:
    if container == "h5" and RELEASE != (3, 0):
        model.save(str(folder / "model.h5"))
    elif container == "keras" and RELEASE >= (2, 13):
        model.save(str(folder / "model.keras"))
    elif container == "folder" and RELEASE >= (3, 5):
        model.save(folder / "unzipped", zipped=False)
    elif container == "shards" and RELEASE >= (3, 10):
        model.save_weights(folder / "shards.weights.json", max_shard_size=250 / 2**30)
    elif container == "json":
        (folder / "architecture.json").write_text(model.to_json())
        model.save_weights(str(folder / "model.weights.h5"))
    elif container == "variants" and RELEASE >= (3, 16):
        variants.write(folder)
    elif container == "pythons":
        variants.write_for_each_python(folder, case.sources)


def flatten(results: Any) -> list[Any]:
    if isinstance(results, dict):
        return [results[key] for key in sorted(results)]
    return list(results) if isinstance(results, (list, tuple)) else [results]


def write(name: str, folder: Path) -> None:
    if not ON_THEANO:
        keras.backend.clear_session()
    case = Case()
    CASES[name](case)
    model = case.model or keras.models.Model(case.inputs, case.outputs)
    shake(model, case.random)
    folder.mkdir()
    for container in case.containers:
        save(case, model, container, folder)
    if case.reference:
        model = case.reference
        model.load_weights(str(folder / "model.h5"))
    for index, value in enumerate(flatten(case.values)):
        np.save(folder / f"input_{index}.npy", value)
    inputs = case.values[0] if len(case.values) == 1 else case.values
    for run in range(case.runs):
        results = model(inputs, **case.call_arguments) if RELEASE >= (2, 4) else model.predict(inputs)
        for index, result in enumerate(flatten(results)):
            np.save(folder / f"expected_{index}{f'.{run}' if run else ''}.npy", np.asarray(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.cases:
            write(name, Path(scratch) / name)
        release = keras.__version__ + ("-theano" if ON_THEANO else "")
        with zipfile.ZipFile(arguments.folder / f"keras-{release}.zip", "w") as archive:
            for path in sorted(path for path in Path(scratch).rglob("*") if path.is_file()):
                entry = zipfile.ZipInfo(path.relative_to(scratch).as_posix())
                archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main()
