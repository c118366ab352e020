"""Classifies a folder of pictures with Ray Data, and writes a row of CSV for each.

For a channels-last model that takes pixels from 0 to 255. Needs gingham, ray[data] and pillow. It joins the cluster
that RAY_ADDRESS names, where each machine must have the model at the same path, or else starts a local one.
"""

import argparse
import csv
import os
from pathlib import Path

import gingham
import numpy as np
import ray

Batch = dict[str, np.ndarray]


class Classifier:
    """One worker. The session comes pickled, and opens a device of the worker's machine at its first use."""

    def __init__(self, session: gingham.Session, labels: list[str]) -> None:
        self.session = session
        self.labels = np.array(labels)

    def __call__(self, batch: Batch) -> Batch:
        scores = self.session.predict(batch["image"])
        return {
            "path": batch["path"],
            "label": self.labels[scores.argmax(axis=1)],
            "score": scores.max(axis=1),
            "worker": np.full(len(scores), os.getpid()),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "labels", "pictures", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    session = gingham.Session(arguments.model)
    labels = arguments.labels.read_text(encoding="utf-8-sig").splitlines()
    _, height, width, channels = session.inputs[0].shape or []
    pictures = ray.data.read_images(
        str(arguments.pictures), size=(height, width), mode="L" if channels == 1 else "RGB", include_paths=True
    )
    results = pictures.map_batches(
        Classifier,
        fn_constructor_args=(session, labels),
        batch_size=32,
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
    )
    with arguments.output.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["path", "label", "score", "worker"])
        writer.writeheader()
        writer.writerows(results.iter_rows())


if __name__ == "__main__":
    main()
