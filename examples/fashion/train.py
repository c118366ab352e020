"""Trains the bundled Fashion-MNIST classifier, and writes it here with its labels and one test picture.

Usage:
    tools/install.sh dataset-fashion-mnist
    $(tools/venv.sh frameworks keras tensorflow-cpu pillow)/bin/python examples/fashion/train.py
"""

import gzip
from pathlib import Path

import keras
import numpy as np
from keras import layers
from PIL import Image

DATA = Path("/usr/share/datasets/fashion-mnist")
HERE = Path(__file__).parent
LABELS = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]


def read(part: str) -> tuple[np.ndarray, np.ndarray]:
    pictures = np.frombuffer(gzip.decompress((DATA / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    classes = np.frombuffer(gzip.decompress((DATA / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return pictures.reshape(-1, 28, 28, 1).astype(np.float32), classes


def network() -> keras.Model:
    """Takes raw pixels, so a picture needs no preprocessing."""
    return keras.Sequential(
        [
            keras.Input((28, 28, 1), name="picture"),
            layers.Rescaling(1 / 255, name="rescale"),
            layers.Conv2D(16, 3, activation="relu", name="conv_1"),
            layers.MaxPooling2D(name="pool_1"),
            layers.Conv2D(32, 3, use_bias=False, name="conv_2"),
            layers.BatchNormalization(momentum=0.9, name="norm"),
            layers.ReLU(name="relu"),
            layers.MaxPooling2D(name="pool_2"),
            layers.Flatten(name="flatten"),
            layers.Dense(48, activation="relu", name="hidden"),
            layers.Dense(len(LABELS), activation="softmax", name="scores"),
        ],
        name="fashion",
    )


def main() -> None:
    keras.utils.set_random_seed(0)
    pictures, classes = read("t10k")
    trained = network()
    schedule = keras.optimizers.schedules.CosineDecay(4e-3, 3 * 60000 // 128)
    trained.compile(keras.optimizers.Adam(schedule), "sparse_categorical_crossentropy", metrics=["accuracy"])
    trained.fit(*read("train"), batch_size=128, epochs=3, verbose=2)
    print("test accuracy", trained.evaluate(pictures, classes, batch_size=500, verbose=0)[1])

    model = network()  # Without the optimiser's state.
    model.set_weights(trained.get_weights())
    model.save(HERE / "model.keras")
    (HERE / "labels.txt").write_text("\n".join(LABELS) + "\n")
    sneaker = pictures[classes == LABELS.index("Sneaker")][:1]
    Image.fromarray(sneaker[0, :, :, 0].astype(np.uint8)).save(HERE / "sneaker.png")
    np.save(HERE / "sneaker-scores.npy", model.predict(sneaker, verbose=0))


if __name__ == "__main__":
    main()
