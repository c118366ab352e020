"""Runs the code in a released manual, which released_manual.sh has unpacked into $RELEASE.

Each test takes the text of a code block from that manual, and supplies only the files and names that it leaves to the
reader. The last test fails if a block is neither run nor listed in NOT_PROGRAMS.
"""

# Tests name their blocks as default arguments.
# ruff: noqa: B008
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import keras
import numpy as np
import onnx
import pytest
from PIL import Image

ROOT = Path(__file__).parents[3]
RELEASE = Path(os.environ["RELEASE"])
FASHION = RELEASE / "examples/fashion"
SNEAKER = np.asarray(Image.open(FASHION / "sneaker.png"), np.float32).reshape(1, 28, 28, 1)
SCORES = np.load(FASHION / "sneaker-scores.npy").reshape(1, 10)

NOT_PROGRAMS = {
    ("README", 0): "builds and tests the checkout",
    ("architecture", 0): "a diagram",
    ("architecture", 1): "the compiler's own code, which is not public",
    ("gpu", 0): "packs the checkout's GPU tests",
    ("install", 0): "builds the checkout",
    ("memory", 1): "an error message",
    ("tile", 1): "a grammar",
}


def read_blocks():
    """The fenced and the indented blocks, by the page's name and their position in it."""
    for path in [RELEASE / "README.md", *RELEASE.glob("docs/*.md")]:
        found = re.findall(r"^```\w*\n((?s:.*?))^```$|(?<=\n\n)((?: {4}.*\n)+)", path.read_text(), re.M)
        for position, (fenced, indented) in enumerate(found):
            yield (path.stem, position), fenced or textwrap.dedent(indented)


BLOCKS = dict(read_blocks())
used = set()


def block(page, position):
    """Called when this file is imported, so that a block counts as used even if its test is not selected."""
    used.add((page, position))
    return BLOCKS[page, position]


def shell(lines):
    done = subprocess.run(["bash", "-exo", "pipefail", "-c", lines], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cpp(code, before="", after=""):
    """Builds and runs a program, or a snippet between `before` and `after` as the body of main()."""
    if "int main" not in code:
        body = re.sub(r"#include .*", "", code)
        code = f"#include <gingham/gingham.h>\n#include <iostream>\nint main() {{\n{before}\n{body}\n{after}\n}}\n"
    Path("main.cpp").write_text(code)
    return shell(
        "c++ -std=c++20 main.cpp $(pkg-config --cflags --libs gingham) -o main\n"
        "LD_LIBRARY_PATH=$(pkg-config --variable=libdir gingham) ./main"
    )


def python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def write_onnx(path, graph):
    header = '<ir_version: 8, opset_import: ["" : 17, "my.domain" : 1]>'
    onnx.save(onnx.parser.parse_model(header + graph), path)


def write_masking_model(path, first, second):
    """Writes a model that multiplies two inputs of these names. Returns two inputs and their product."""
    inputs = f"int64[n, l] {first}, int64[n, l] {second}"
    write_onnx(path, f"g ({inputs}) => (float[n, l] y) {{ p = Mul({first}, {second}) y = Cast<to = 1>(p) }}")
    tokens, mask = np.array([[5, 6, 7]]), np.array([[1, 1, 0]])
    return tokens, mask, tokens * mask


def write_photos():
    Path("photos").mkdir()
    for name in "ab":
        shutil.copy(FASHION / "sneaker.png", f"photos/{name}.png")


def randoms(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def assert_close(got, want):
    assert np.shape(got) == np.shape(want)
    assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want)


def numbers(text):
    return np.array(text.split(), float)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    shutil.copy(FASHION / "model.keras", ".")
    shutil.copy(FASHION / "labels.txt", ".")
    np.save("batch.npy", SNEAKER)
    Image.new("RGB", (40, 30), (250, 120, 10)).save("cat.jpg")


def test_readme_commands(lines=block("README", 1)):
    keras.Sequential([keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D()]).save("resnet50.keras")
    Path("imagenet.txt").write_text("blue\ngreen\nred\n")
    tokens, mask, want = write_masking_model("model.onnx", "tokens", "mask")
    np.save("tokens.npy", tokens)
    np.save("mask.npy", mask)
    assert re.search(r"red\n.*green\n.*blue\n", shell(lines))
    assert_close(np.load("out.npz")["y"], want)
    assert "5 6 0" in shell("gingham run model.gingham -i tokens.npy mask.npy")


def test_readme_cpp(code=block("README", 2)):
    assert_close(numbers(cpp(code)), SCORES[0])


def test_readme_python(code=block("README", 3)):
    python(code + "np.save('scores.npy', scores)")
    assert_close(np.load("scores.npy"), SCORES)


def test_each_command_in_the_table():
    commands = re.findall(r"^\| `(gingham [^`]*)`", (RELEASE / "docs/cli.md").read_text(), re.M)
    assert len(commands) == 7
    for command in commands:
        answers = " --auto" if command == "gingham setup" else ""
        assert shell(command.replace("MODEL", "model.keras -i batch.npy") + answers)


def test_a_folder_of_pictures(line=block("cli", 0)):
    write_photos()
    shell(line)
    assert Path("results.csv").read_text().count("Sneaker") == 2


def test_cpp_page(code=block("cpp", 0)):
    write_onnx("model.onnx", "g (float[n, 3] x) => (float[n, 3] y) { y = Mul(x, x) }")
    assert cpp(code, after="for (float score : scores) std::cout << score << ' ';") == "1 4 9 "


def test_catalog(rule=block("devices", 0)):
    Path("gingham").mkdir()
    Path("gingham/catalog.xml").write_text(rule)
    assert "opencl:0" in shell("XDG_CONFIG_HOME=$PWD gingham devices")


def test_tuning(lines=block("files", 0)):
    write_onnx(
        "model.onnx",
        "g (float[n, 3, h, w] input) => (float[n, 2] y) <float[3, 2] k = {1, 0, 0, 1, 0, 0}>"
        "{ m = ReduceMean<axes = [2, 3], keepdims = 0>(input) y = MatMul(m, k) }",
    )
    # The upgrade step of 0.1.3 for a model that does not show how its pixels are scaled.
    shell(lines.rstrip() + " --preprocess 8bit -o y.npy")
    np.testing.assert_allclose(np.load("y.npy"), [[250, 120]], atol=2)


def test_keras_files():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    model.save("m.keras")
    model.save("m.h5")
    Path("m.json").write_text(model.to_json())
    model.save_weights("m.weights.h5")
    np.save("x.npy", randoms(4, 3))
    commands = re.findall(r"`(gingham run m\.[^`]*)`", (RELEASE / "docs/keras.md").read_text())
    assert len(commands) == 3
    for command in commands:
        shell("rm -f y.npy; " + command.replace(" W", " m.weights.h5") + " -i x.npy -o y.npy")
        assert_close(np.load("y.npy"), model.predict(randoms(4, 3), verbose=0))


def test_custom_layer(function=block("keras", 0), line=block("keras", 1), code=block("keras", 2)):
    class Affine(keras.Layer):
        def build(self, shape):
            self.scale, self.shift = self.add_weight(shape[-1:]), self.add_weight(shape[-1:])

        def call(self, x):
            return x * self.scale + self.shift

    model = keras.Sequential([keras.Input((3,)), Affine()])
    model.save("model.keras")
    Path("affine.tile").write_text(function)
    np.save("x.npy", randoms(4, 3))
    shell(line.rstrip() + " -o y.npy")
    run = 'write_tensor("z.npy", Session{model}.run({read_tensor("x.npy")})[0]);'
    cpp(code, before="using namespace gingham; Model model =", after=run)
    for result in "y.npy", "z.npy":
        assert_close(np.load(result), model.predict(randoms(4, 3), verbose=0))


def test_sequential_layers(code=block("layers", 0)):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.save_weights("digits.weights.h5")
    np.save("batch.npy", SNEAKER / 255)
    assert "Conv2D" in cpp(code, after='gingham::write_tensor("scores.npy", scores);')
    assert_close(np.load("scores.npy"), model.predict(SNEAKER / 255, verbose=0))


@pytest.mark.parametrize(
    ("code", "tensor", "shape"),
    [
        (block("layers", 1), "{1, 3}, std::vector{7, 8, 0}", (1, 2)),
        (block("layers", 2), "{1, 784}, std::vector(784, 1.f)", (1, 128)),
    ],
    ids=["functional", "seeded"],
)
def test_layers_with_drawn_weights(code, tensor, shape):
    run = f'gingham::write_tensor("y.npy", gingham::Session{{net}}.run({{gingham::Tensor({tensor})}})[0]);'
    cpp(code, before="using namespace gingham::layers;", after=run)
    result = np.load("y.npy")
    assert result.shape == shape and np.isfinite(result).all() and result.all()


def test_precision_and_budget(line=block("memory", 0)):
    tokens, mask, _ = write_masking_model("unet.onnx", "tokens", "mask")
    np.savez("inputs.npz", mask=mask, tokens=tokens)
    assert "5 6 0" in shell(line)


def test_stable_diffusion(lines=block("memory", 2)):
    Path("tests").symlink_to(ROOT / "tests")
    Path("examples").symlink_to(RELEASE / "examples")
    shell(lines.replace(" --full-size", ""))
    first, second = sorted(Path().glob("picture*.png"))
    shell(f"python examples/diffusion/image_to_image.py build/models/stable-diffusion cat {first} --steps 2 -o new.png")
    pictures = [np.asarray(Image.open(path)) for path in (first, second, "new.png")]
    assert all(picture.std() > 1 for picture in pictures) and (pictures[0] != pictures[1]).any()


def test_named_inputs(line=block("onnx", 0)):
    tokens, mask, want = write_masking_model("model.onnx", "attention_mask", "input_ids")
    np.save("ids.npy", tokens)
    np.save("mask.npy", mask)
    shell(line)
    assert_close(np.load("out.npz")["y"], want)


def test_host_operator(code=block("onnx", 1)):
    write_onnx("model.onnx", "g (float[3] x) => (float[3] y) { y = my.domain.Clean<limit = 2.5>(x) }")
    clean = """static const auto clean = [](gingham::Tensor x, double limit) {
      for (float& value : x.mutable_values<float>()) value = value > limit ? 0 : value;
      return x;
    };"""
    run = """const auto y = session.run({gingham::Tensor({3}, std::vector{1.f, 3.f, 2.f})})[0];
    for (float value : y.values<float>()) std::cout << value << ' ';"""
    assert cpp(code, before=clean, after=run) == "1 0 2 "


def test_device_tensor(code=block("onnx", 2)):
    # Each step appends its token to the cache, and answers with the sum of the cache.
    write_onnx(
        "model.onnx",
        """g (float[1] token, float[1, 12, l, 64] past) => (float[1] next, float[1, 12, m, 64] present)
        <int64[4] row = {1, 12, 1, 64}> {
          new = Expand(token, row)
          present = Concat<axis = 2>(past, new)
          means = ReduceMean<axes = [0, 1, 3], keepdims = 0>(present)
          next = ReduceSum(means)
        }""",
    )
    names = """gingham::Session session{gingham::load("model.onnx")};
    const gingham::Tensor prompt({1}, std::vector{1.f});
    const auto more = [](const gingham::Tensor& token) { return token.real(0) < 7; };
    const auto best = [](const gingham::Tensor& next) { std::cout << next.real(0) << ' '; return next; };"""
    assert cpp(code, before=names, after="std::cout << gingham::to_string(cache.shape());") == "1 2 4 8 1x12x4x64"


def test_python_page(code=block("python", 0)):
    # One model must serve both calls, so `images` is a list of its inputs.
    tokens, mask, want = write_masking_model("model.onnx", "input_ids", "attention_mask")
    names = f"import gingham\ntokens, mask = {tokens.tolist()}, {mask.tolist()}\n"
    images = "import numpy as np\nimages = [np.array(tokens), np.array(mask)]\n"
    python(names + images + code + f"assert scores.tolist() == outputs[0].tolist() == {want.tolist()}")


def test_ray_example(line=block("python", 1)):
    # ray.sh runs the present example, since Ray needs an environment of its own.
    script = line.split()[1]
    assert (RELEASE / script).read_text() == (ROOT / script).read_text(), "ray.sh must now run the released one too"


def test_tile(function=block("tile", 0), code=block("tile", 2)):
    x, w = randoms(2, 7, 3), randoms(3, 3, 4)
    np.save("x.npy", x)
    np.save("w.npy", w)
    padded = np.pad(x, [(0, 0), (1, 1), (0, 0)])
    want = np.stack([np.tensordot(padded[:, 2 * i : 2 * i + 3], w, 2) for i in range(4)], 1).clip(0)
    Path("conv.tile").write_text(function)
    shell(re.search(r"`(gingham run conv.tile[^`]*)`", (RELEASE / "docs/tile.md").read_text())[1] + " -o y.npy")
    assert_close(np.load("y.npy"), want)

    run = """const auto outputs = session.run({gingham::read_tensor("x.npy"), gingham::read_tensor("w.npy")});
    gingham::write_tensors("out.npz", {{"Y", outputs[0]}, {"P", outputs[1]}});"""
    cpp(code, after=run)
    assert_close(np.load("out.npz")["Y"], want)
    assert_close(np.load("out.npz")["P"], x[:, :6].reshape(2, 3, 2, 3).max(2))


def test_cpp_examples():
    shell(f"cmake -S {RELEASE}/examples -B built -G Ninja && cmake --build built")
    write_photos()
    assert shell("built/classify model.keras labels.txt photos/a.png") == "photos/a.png: Sneaker\n"

    # The mask is the sigmoid of the brightest standardised channel, which is red.
    write_onnx(
        "mask.onnx",
        "g (float[1, 3, 8, 8] x) => (float[1, 1, 8, 8] y) { m = ReduceMax<axes = [1]>(x) y = Sigmoid(m) }",
    )
    shell("built/remove_background mask.onnx cat.jpg out.png fp32 64M")
    photo, got = np.asarray(Image.open("cat.jpg")), np.asarray(Image.open("out.png"))
    np.testing.assert_allclose(got[..., :3], photo, atol=1)
    np.testing.assert_allclose(got[..., 3], 255 / (1 + np.exp((0.485 - photo[..., 0] / 255) / 0.229)), atol=1)


def test_every_block_is_accounted_for():
    assert used | set(NOT_PROGRAMS) == set(BLOCKS)
