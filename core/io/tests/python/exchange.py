"""Files pass between tg and the Python packages that define their formats."""

import gzip
import itertools
import os
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import huggingface_hub
import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

SHARED_DTYPES = ["bool", "float16", "float32", "float64", "complex64"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
# In the order of ImageReadMode.
MODES = [None, "L", "LA", "RGB", "RGBA"]
rng = np.random.default_rng(0)


def noise(dtype, *shape):
    """Any bits, which for floats include NaNs and denormals."""
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(count), dtype).reshape(shape).copy()


def contents(x):
    if isinstance(x, torch.Tensor):
        return x.dtype, x.shape, x.flatten().view(torch.uint8).tolist()
    return x.dtype, x.shape, x.tobytes()


class Exchange(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def command(self, source, target, option=0):
        return [os.environ["CONVERT_FILE"], self.folder / source, self.folder / target, str(option)]

    def convert(self, source, target, option=0):
        subprocess.run(self.command(source, target, option), check=True)
        return self.folder / target


class Safetensors(Exchange):
    def assert_same(self, actual, expected):
        self.assertEqual(
            {name: contents(x) for name, x in actual.items()},
            {name: contents(x) for name, x in expected.items()},
        )

    def test_every_dtype(self):
        tensors = {dtype: torch.from_numpy(noise(dtype, 3, 5)) for dtype in SHARED_DTYPES}
        tensors |= {"bfloat16": torch.randn(7).bfloat16(), 'ünï "x"': torch.tensor(2.5)}
        tensors |= {"empty": torch.zeros(0, 3)}
        save_file(tensors, self.folder / "in.safetensors", {"note": "ünï"})
        out = self.convert("in.safetensors", "out.safetensors")
        self.assert_same(load_file(out), tensors)
        self.assertEqual(safe_open(out, "pt").metadata(), {"note": "ünï"})

    def test_shards(self):
        original, copy = (nn.Sequential(*(nn.Linear(8, 8) for _ in range(4))) for _ in range(2))
        (self.folder / "in").mkdir()
        huggingface_hub.save_torch_model(original, self.folder / "in", max_shard_size=300)
        self.assertEqual(len(list(self.folder.glob("in/*.safetensors"))), 4)
        self.assert_same(load_file(self.convert("in", "one.safetensors")), original.state_dict())
        # The second set has other names.
        for _ in range(2):
            out = self.convert("in", "out", 600)
            self.assertEqual(len(list(out.glob("*.safetensors"))), 2)
            nn.init.zeros_(copy[0].weight)
            huggingface_hub.load_torch_model(copy, out, strict=False)
            self.assert_same(copy.state_dict(), original.state_dict())

    def test_a_killed_save_leaves_the_old_shards(self):
        sets = [{"a": torch.randn(10), "b": torch.randn(10_000)} for _ in range(2)]
        for number, tensors in enumerate(sets):
            save_file(tensors, self.folder / f"{number}.safetensors")
        self.convert("0.safetensors", "out", 100)

        def die_in_the_second_shard():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

        command = self.command("1.safetensors", "out", 100)
        killed = subprocess.run(command, preexec_fn=die_in_the_second_shard)
        self.assertEqual(killed.returncode, -signal.SIGXFSZ)
        self.assert_same(load_file(self.convert("out", "all.safetensors")), sets[0])


class Npy(Exchange):
    def test_every_dtype_order_and_version(self):
        shapes = itertools.cycle([(2, 3, 4), (), (5,), (0, 2), (3, 2)])
        versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
        for dtype, byte_order, order in itertools.product(
            [*SHARED_DTYPES, "complex128"], "<>", "CF"
        ):
            array = noise(dtype, *next(shapes))
            stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
            with (self.folder / "in.npy").open("wb") as file:
                np.lib.format.write_array(file, stored, next(versions))
            with self.subTest(dtype=stored.dtype, order=order, shape=array.shape):
                self.assertEqual(
                    contents(np.load(self.convert("in.npy", "out.npy"))), contents(array)
                )

    def test_other_dtypes_are_refused(self):
        for dtype in ["O", "U3", "S2", "M8[s]", "V2", "longdouble", "i4,f4"]:
            np.save(self.folder / "in.npy", np.zeros(2, dtype))
            run = subprocess.run(self.command("in.npy", "out.npy"), capture_output=True, text=True)
            self.assertRegex(run.stderr, "tg lacks|Python objects|structured")


def planes(image):
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def picture(mode):
    return Image.fromarray(noise("uint8", 6, 8, 4)).resize((37, 29)).convert(mode)


class Images(Exchange):
    def check(self, name, natural_mode):
        for number, mode in enumerate(MODES):
            with (
                Image.open(self.folder / name) as image,
                self.subTest(natural=natural_mode, mode=mode),
            ):
                expected = ImageOps.exif_transpose(image).convert(natural_mode).convert(mode)
                actual = np.load(self.convert(name, "out.npy", number))
                np.testing.assert_array_equal(actual, planes(expected), strict=True)

    def test_png(self):
        for mode in ["1", "L", "LA", "RGB", "RGBA"]:
            picture(mode).save(self.folder / "in.png")
            self.check("in.png", mode.replace("1", "L"))
        for colours, mode in itertools.product([2, 4, 16, 256], ["RGB", "RGBA"]):
            image = picture(mode).quantize(colours)
            image.save(self.folder / "in.png")
            self.check("in.png", mode)
            indices = np.load(self.convert("in.png", "out.npy", len(MODES)))
            np.testing.assert_array_equal(indices, planes(image))

    def test_sixteen_bits(self):
        deep = noise("uint16", 1, 5, 7)
        Image.fromarray(deep[0]).save(self.folder / "in.png")
        self.assertEqual(contents(np.load(self.convert("in.png", "out.npy"))), contents(deep))

    def test_jpeg(self):
        for mode, progressive, sampling in itertools.product(
            ["L", "RGB", "CMYK"], [0, 1], [0, 1, 2]
        ):
            image = picture(mode)
            if mode == "CMYK":
                image = Image.merge(mode, picture("RGBA").split())
            image.save(self.folder / "in.jpg", progressive=progressive, subsampling=sampling)
            self.check("in.jpg", mode.replace("CMYK", "RGB"))

    def test_orientation(self):
        for name, orientation in itertools.product(["in.jpg", "in.png"], range(10)):
            exif = Image.Exif()
            exif[0x0112] = orientation
            picture("RGB").save(self.folder / name, exif=exif)
            self.check(name, "RGB")

    def test_writing(self):
        for dtype, channels in itertools.product(["uint8", "uint16"], range(1, 5)):
            array = noise(dtype, channels, 5, 7)
            np.save(self.folder / "in.npy", array)
            with Image.open(self.convert("in.npy", "out.png")) as image:
                actual = planes(image)
            # Of several 16-bit channels Pillow keeps the high bytes, and it makes such grey RGB.
            if dtype == "uint16" and channels > 1:
                array = (array[[0, 0, 0, 1]] if channels == 2 else array) >> 8
            np.testing.assert_array_equal(actual, array)


def fashion(name, header):
    data = Path("/usr/share/datasets/fashion-mnist", f"t10k-{name}-ubyte.gz").read_bytes()
    return torch.frombuffer(bytearray(gzip.decompress(data)), dtype=torch.uint8, offset=header)


class Convnet(Exchange):
    def test_pytorch_gives_tg_mnist_s_score(self):
        path = self.folder / "net.safetensors"
        command = [os.environ["TG_MNIST"], "--steps=40", "--batch=64", f"--save={path}"]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        net = nn.Sequential(
            *(nn.Conv2d(1, 32, 5), nn.ReLU(), nn.Conv2d(32, 32, 5), nn.ReLU()),
            *(nn.BatchNorm2d(32), nn.MaxPool2d(2)),
            *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.ReLU()),
            *(nn.BatchNorm2d(64), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(576, 10)),
        )
        net.load_state_dict(load_file(path))
        images = fashion("images-idx3", 16).view(-1, 1, 28, 28).float()
        with torch.no_grad():
            logits = torch.cat([net.eval()(batch) for batch in images.split(500)])
        right = (logits.argmax(1) == fashion("labels-idx1", 8)).sum().item()
        # Rounding may decide an image whose two best classes all but tie.
        near_ties = (logits.topk(2).values.diff().abs() < 1e-4).sum().item()
        print(f"tg: {printed.strip()}; PyTorch: {right / 100:.2f}%, with {near_ties} near ties")
        self.assertGreater(right, 6000)
        self.assertLessEqual(abs(round(float(printed.split()[-1][:-1]) * 100) - right), near_ties)


if __name__ == "__main__":
    unittest.main()
