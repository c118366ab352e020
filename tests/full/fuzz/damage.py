"""Usage: damage.py COMMAND CORPUS_FOLDER [CASES_FOR_EACH_FILE]

Each file goes through the command as far as kernels, under a cap on memory and CPU time. It must give exit
status 0, or 1 and a message. A cut file must be refused, and so must a changed one of a kind with checksums.
"""

import collections
import random
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
DATA = ROOT / "tests/api/data"
CAPS = ["prlimit", "--cpu=10", f"--data={2 << 30}"]
RANDOM = random.Random(0)


class Case(NamedTuple):
    kind: str
    label: str
    content: bytes
    must_fail: bool = False
    # The model, if the content is its input.
    model: Path | None = None


def damaged(name: str, whole: bytes, count: int, model: Path | None = None) -> Iterator[Case]:
    # The last bytes of a picture hold none of it.
    for length in RANDOM.sample(range(len(whole) - 12), min(count // 5, len(whole) - 12)):
        yield Case(name, f"cut to {length}", whole[:length], True, model)
    # HDF5 files are mostly runs of zeros that nothing reads.
    places = [at for at in range(len(whole)) if any(whole[max(at - 3, 0) : at + 1])]
    for at in RANDOM.choices(places, k=count):
        value = RANDOM.choice(sorted({0, 255, whole[at] ^ 1 << RANDOM.randrange(8)} - {whole[at]}))
        changed = whole[:at] + bytes([value]) + whole[at + 1 :]
        yield Case(name, f"byte {at} = {value}", changed, name.endswith(".gingham"), model)


def cases(corpus: Path, count: int) -> Iterator[Case]:
    for release, member in (
        ("3.16.0", "sequential/model.h5"),
        ("3.16.0", "sequential/same-repacked.keras"),
        ("2.2.4", "trained/model.h5"),
    ):
        with zipfile.ZipFile(ROOT / f"tests/keras/data/keras-{release}.zip") as archive:
            yield from damaged(member, archive.read(member), count)
    for name in ("pair.onnx", "format-1/layers.gingham"):
        yield from damaged(name, (DATA / name).read_bytes(), count)
    for name in ("colour-palette.png", "colour-progressive.jpg", "colour-exif-6.jpg"):
        yield from damaged(name, (DATA / name).read_bytes(), count, DATA / "same-picture.onnx")
    for name in ("compressed.npz", "fortran-big-endian.npy"):
        yield from damaged(name, (DATA / name).read_bytes(), count, Path(__file__).with_name("any-shape.tile"))
    for target in ("onnx", "tile"):
        paths = sorted(corpus.glob(f"{target}/*"))
        for path in RANDOM.sample(paths, min(5 * count, len(paths))):
            yield Case(f"{target} corpus", path.name, path.read_bytes())


def outcome(command: str, case: Case) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "file"
        path.write_bytes(case.content)
        files = [case.model, "-i", path] if case.model else [path]
        words = [*CAPS, command, "compile", *files, "-q", "--target", "cpu-avx2", "--emit", Path(folder) / "code"]
        result = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode == 0 and not case.must_fail:
        return "accepted"
    if result.returncode == 1 and result.stderr.startswith(f"gingham: {folder}"):
        return "HDF5 contained" if "crashed or hung" in result.stderr else "refused"
    if result.returncode == 1 and result.stderr == "gingham: out of memory\n":
        return "over the cap"
    print(f"FAILED {case.kind}, {case.label}: status {result.returncode}: {result.stderr[:300]}", flush=True)
    return "FAILED"


def main() -> int:
    all_cases = list(cases(Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 500))
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    with ThreadPoolExecutor(2) as pool:
        for case, found in zip(all_cases, pool.map(lambda case: outcome(sys.argv[1], case), all_cases), strict=True):
            counts[case.kind][found] += 1
    for kind, found_counts in counts.items():
        print(kind, dict(found_counts))
    return any("FAILED" in found_counts for found_counts in counts.values())


if __name__ == "__main__":
    sys.exit(main())
