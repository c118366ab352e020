"""Writes a member of each keras.applications family, with an input and Keras's answer.

    applications.py FOLDER [NAME...]

A family that is already in FOLDER is left alone. No weights are downloaded. An untrained network gives almost
the same number in every output, which any program would match, so the weights are shaken, the batch-norm
statistics are calibrated on a random batch, and the outputs are logits.
"""

import argparse
from pathlib import Path

import numpy as np
from case import KERAS_3, keras

# The picture size of each network, and the largest value of a pixel.
NETWORKS = {
    "ResNet50": (224, 1),
    "MobileNetV2": (224, 1),
    "VGG16": (224, 1),
    "VGG19": (32, 1),
    "ResNet50V2": (64, 1),
    "DenseNet121": (64, 1),
    "InceptionV3": (107, 1),
    "InceptionResNetV2": (107, 1),
    "Xception": (71, 1),
    "NASNetMobile": (64, 1),
    "MobileNet": (64, 1),
    "MobileNetV3Small": (64, 255),
    "EfficientNetB0": (64, 255),
    "EfficientNetV2B0": (64, 255),
    "ConvNeXtTiny": (64, 255),
}
# With TF_USE_LEGACY_KERAS=1: the families that only tf-keras has, and one that it builds from TensorFlow functions.
if not KERAS_3:
    NETWORKS = {"RegNetY002": (64, 255), "ResNetRS50": (64, 255), "MobileNetV3Large": (64, 255)}


def shake(model: keras.Model, random: np.random.Generator) -> None:
    """Moves scales and offsets off their initial 1 and 0, where leaving one out would go unnoticed."""
    for weight in model.trainable_weights:
        name = weight.name.removesuffix(":0").rpartition("/")[2]
        if name.endswith("gamma"):
            weight.assign(random.uniform(0.5, 1.0, weight.shape))
        elif name in ("beta", "bias"):
            weight.assign(random.uniform(-0.1, 0.1, weight.shape))
        elif model.name.startswith("vgg"):
            weight.assign(weight * 1.5)  # Nothing normalises here, so keep the signal from dying out.


def calibrate(model: keras.Model, batch: np.ndarray) -> None:
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(batch, training=True)


def write(name: str, folder: Path) -> None:
    size, brightest = NETWORKS[name]
    keras.backend.clear_session()
    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    model = getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3), classifier_activation=None)
    pictures = random.uniform(0, brightest, (5 if size == 224 else 17, size, size, 3)).astype("float32")
    shake(model, random)
    calibrate(model, pictures[1:])
    folder.mkdir(parents=True, exist_ok=True)
    model.save(str(folder / ("model.keras" if KERAS_3 else "model.h5")))
    np.save(folder / "input_0.npy", pictures[:1])
    np.save(folder / "expected_0.npy", np.asarray(model(pictures[:1])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(NETWORKS))
    arguments = parser.parse_args()
    for name in arguments.names:
        if not (arguments.folder / name / "expected_0.npy").exists():
            print(f"Writing {name}", flush=True)
            write(name, arguments.folder / name)


if __name__ == "__main__":
    main()
