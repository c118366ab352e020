"""Holds the rows of the Ray example to those of one session in this process. Run by ../ray.sh, in a scratch folder."""

import csv
import runpy
import sys
from pathlib import Path

import gingham
import numpy as np
import ray
from PIL import Image

EXAMPLES = Path(__file__).parents[3] / "examples"
MODEL, LABELS = EXAMPLES / "fashion/model.keras", EXAMPLES / "fashion/labels.txt"

sneaker = Image.open(EXAMPLES / "fashion/sneaker.png").convert("L")
pictures = [sneaker.rotate(angle) for angle in range(301)]
Path("pictures").mkdir()
for angle, picture in enumerate(pictures):
    picture.save(f"pictures/{angle:03}.png")

# Two of the CPUs are for the tasks that read. With no TPUs declared, Ray would look for them at a metadata server.
ray.init("local", num_cpus=4, resources={"TPU": 0}, include_dashboard=False, object_store_memory=200 << 20)
try:
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    ray.data.DataContext.get_current().wait_for_min_actors_s = 120
    sys.argv[1:] = [str(MODEL), str(LABELS), "pictures", "rows.csv"]
    runpy.run_path(str(EXAMPLES / "classify_with_ray.py"), run_name="__main__")
finally:
    ray.shutdown()

with open("rows.csv", newline="") as file:
    rows = sorted(csv.DictReader(file), key=lambda row: row["path"])
scores = gingham.Session(MODEL).predict(np.stack(pictures))
labels = LABELS.read_text().splitlines()
assert [Path(row["path"]).name for row in rows] == [f"{angle:03}.png" for angle in range(len(pictures))]
assert [row["label"] for row in rows] == [labels[best] for best in scores.argmax(axis=1)]
assert rows[0]["label"] == "Sneaker" and len({row["label"] for row in rows}) > 2
np.testing.assert_allclose([float(row["score"]) for row in rows], scores.max(axis=1), rtol=1e-4)
assert len({row["worker"] for row in rows}) == 2
print(f"Two workers classified {len(rows)} pictures.")
