"""Writes the files in data/ with the libraries that users have. Needs numpy, pillow, h5py and onnx."""

from pathlib import Path

import h5py
import numpy as np
import onnx
from onnx import TensorProto, helper
from PIL import Image, ImageOps

DATA = Path(__file__).parent / "data"


def arrays():
    clean = np.arange(24, dtype="<f4").reshape(2, 3, 4)
    np.save(DATA / "clean.npy", clean)
    np.save(DATA / "fortran-big-endian.npy", np.asfortranarray(clean.astype(">f8")))
    with open(DATA / "version-3.npy", "wb") as file:
        np.lib.format.write_array(file, clean.astype(">i2"), version=(3, 0))
    np.savez_compressed(DATA / "compressed.npz", x=clean.astype("f2"))
    np.save(DATA / "text.npy", np.array(["a"]))


def pictures():
    y, x = np.mgrid[:16, :24]
    colours = np.array([[200, 30, 10], [20, 180, 60], [5, 50, 250], [255, 255, 255]], np.uint8)
    picture = Image.fromarray(colours[y // 8 * 2 + (x >= 8)])
    picture.save(DATA / "colour.png")
    picture.convert("RGBA").save(DATA / "colour-alpha.png")
    picture.quantize(4).save(DATA / "colour-palette.png")
    picture.save(DATA / "colour-progressive.jpg", quality=100, subsampling=0, progressive=True)
    turns = Image.Transpose
    undo = [turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM, turns.TRANSPOSE, turns.ROTATE_90]
    for number, turn in enumerate([*undo, turns.TRANSVERSE, turns.ROTATE_270], start=2):
        exif = Image.Exif()
        exif[0x0112] = number
        path = DATA / f"colour-exif-{number}.jpg"
        picture.transpose(turn).save(path, quality=100, subsampling=0, optimize=True, exif=exif)
        if number == 6:
            picture.transpose(turn).save(path.with_suffix(".png"), exif=exif)
        assert np.abs(np.asarray(ImageOps.exif_transpose(Image.open(path)), int) - picture).max() < 3

    grey = picture.convert("L")
    grey.save(DATA / "grey.png")
    grey.convert("RGB").save(DATA / "grey-as-colour.png")
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(DATA / "grey-16-bit.png")
    np.save(DATA / "grey-shrunk.npy", np.asarray(grey.convert("F").resize((7, 5), Image.Resampling.BILINEAR)))


def save_model(name, nodes, inputs, outputs):
    declare = helper.make_tensor_value_info
    graph = helper.make_graph(nodes, name, [declare(*i) for i in inputs], [declare(*o) for o in outputs])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), DATA / f"{name}.onnx")


def models():
    real, whole, rows = TensorProto.FLOAT, TensorProto.INT32, ["n", 3]
    save_model(
        "pair",
        [
            helper.make_node("Sub", ["a", "b"], ["a/minus:b"], name='"<b>&\\\n*/'),
            helper.make_node("Cast", ["a"], ["=whole"], to=whole),
        ],
        [("a", real, rows), ("b", real, rows)],
        [("a/minus:b", real, rows), ("=whole", whole, rows)],
    )
    double = (TensorProto.DOUBLE, [1])
    save_model("square", [helper.make_node("Mul", ["x", "x"], ["y"])], [("x", *double)], [("y", *double)])
    picture = [1, 3, "height", "width"]
    save_model("same-picture", [helper.make_node("Relu", ["x"], ["y"])], [("x", real, picture)], [("y", real, picture)])


def hdf5():
    """Datasets that a reader must not follow, beside two that it must read."""
    numbers = np.arange(4, dtype="f4")
    with h5py.File(DATA / "unsafe.h5", "w") as file:
        file.attrs["note"] = "text"
        file["plain"] = numbers
        file.create_dataset("gzip", data=numbers, compression="gzip", shuffle=True, fletcher32=True)
        file["soft"] = h5py.SoftLink("/outside")
        file["outside"] = h5py.ExternalLink("other.h5", "plain")
        file.create_dataset("stored outside", (4,), "f4", external=[("other.h5", 0, 16)])
        layout = h5py.VirtualLayout((4,), "f4")
        layout[:] = h5py.VirtualSource("other.h5", "plain", (4,))
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("plug-in", data=numbers, compression="lzf")
        file.create_dataset("vast", (1 << 15, 1 << 15), "f4", chunks=True)


if __name__ == "__main__":
    arrays()
    pictures()
    models()
    hdf5()
