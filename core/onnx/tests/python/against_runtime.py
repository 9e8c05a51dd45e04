"""tg and ONNX Runtime give the same results, for imported models and for tg's exports."""

import itertools
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def in_runtime(model, inputs):
    session = onnxruntime.InferenceSession(model)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


class Comparison(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def agree(self, ours, theirs, tolerance):
        """Returns the worst error, relative to the larger of 1 and the value."""
        self.assertEqual((ours.dtype, ours.shape), (theirs.dtype, theirs.shape))
        if theirs.dtype.kind != "f":
            np.testing.assert_array_equal(ours, theirs)
            return 0
        error = np.max(np.abs(ours - theirs) / np.maximum(1, np.abs(theirs)), initial=0)
        self.assertLessEqual(error, tolerance)
        return error

    def download(self, repository, file):
        try:
            return hf_hub_download(repository, file)
        except OSError as error:
            self.skipTest(f"{repository} cannot be had: {error}")

    def compare(self, model, inputs, tolerance):
        command = [os.environ["TG_RUN"], model, "--output", self.folder / "out"]
        for name, array in inputs.items():
            np.save(self.folder / f"{name}.npy", array)
            command += ["--input", f"{name}={self.folder / name}.npy"]
        result = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        return max(
            self.agree(np.load(self.folder / "out" / f"{name}.npy"), theirs, tolerance)
            for name, theirs in in_runtime(model, inputs).items()
        )


class Networks(Comparison):
    def check_images(self, name, net, size, is_trained=False):
        import torch

        if not is_trained:
            # With the statistics that a new network has, its outputs would hardly vary.
            for layer in net.modules():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.momentum = 1.0
            with torch.no_grad():
                net.train()(torch.from_numpy(normal(4, 3, size, size)))
        path = self.folder / "net.onnx"
        images = normal(2, 3, size, size)
        torch.onnx.export(
            net.eval(),
            (torch.from_numpy(images[:1]),),
            path,
            input_names=["images"],
            output_names=["scores"],
            dynamic_axes={"images": {0: "batch"}},
            dynamo=False,
        )
        scores = in_runtime(path, {"images": images})["scores"]
        self.assertGreater(np.abs(scores[0] - scores[1]).max(), 0.05)
        print(f"{name}: off by {self.compare(path, {'images': images}, 1e-3):.1e}")

    def test_resnet_50(self):
        import torchvision
        from safetensors.torch import load_file

        net = torchvision.models.resnet50()
        net.load_state_dict(load_file(self.download("timm/resnet50.a1_in1k", "model.safetensors")))
        self.check_images("ResNet-50", net, 224, is_trained=True)

    def test_efficientnet_b0(self):
        import torch
        import torchvision

        torch.manual_seed(0)
        self.check_images("EfficientNet-B0", torchvision.models.efficientnet_b0(), 224)

    def test_yolov8n(self):
        os.environ.update(YOLO_CONFIG_DIR=str(self.folder), YOLO_OFFLINE="true")
        import torch
        from ultralytics.nn.tasks import DetectionModel

        torch.manual_seed(0)
        net = DetectionModel("yolov8n.yaml", verbose=False)
        net.model[-1].export, net.model[-1].format = True, "onnx"
        self.check_images("YOLOv8n", net, 640)

    def test_minilm(self):
        path = self.download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        ids = rng.integers(1000, 30000, (3, 19))
        mask = (np.arange(19) < np.array([[19], [11], [4]])).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        print(f"MiniLM: off by {self.compare(path, inputs, 1e-3):.1e}")


class Operators(Comparison):
    """What ONNX's node tests leave out."""

    def check(self, kind, opset, x, *constants, outputs=1, **attributes):
        names = ["" if value is None else f"c{i}" for i, value in enumerate(constants)]
        results = [f"y{i}" for i in range(outputs)]
        x_type = helper.np_dtype_to_tensor_dtype(x.dtype)
        graph = helper.make_graph(
            [helper.make_node(kind, ["x", *names], results, **attributes)],
            "test",
            [helper.make_tensor_value_info("x", x_type, x.shape)],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [
                numpy_helper.from_array(np.asarray(value), name)
                for name, value in zip(names, constants, strict=True)
                if name
            ],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        model.ir_version = 10
        onnx.save(model, self.folder / "node.onnx")
        with self.subTest(kind, opset=opset, **attributes):
            self.compare(self.folder / "node.onnx", {"x": x}, 1e-4)

    def test_recurrent(self):
        kinds = [("RNN", 1), ("GRU", 3), ("LSTM", 4)]
        for (kind, gates), direction in itertools.product(kinds, ["reverse", "bidirectional"]):
            ways = 2 if direction == "bidirectional" else 1
            weights = [normal(ways, 5 * gates, 4), normal(ways, 5 * gates, 5)]
            weights += [normal(ways, 10 * gates), np.int32([6, 2, 4]), normal(ways, 3, 5)]
            options: dict[str, object] = {"direction": direction, "hidden_size": 5, "outputs": 2}
            if kind == "LSTM":
                weights += [normal(ways, 3, 5), normal(ways, 15)]
                options["outputs"] = 3
            if kind == "GRU":
                options["linear_before_reset"] = ways - 1
            self.check(kind, 14, normal(6, 3, 4), *weights, **options)

    def test_windows(self):
        x = normal(2, 4, 8, 7)
        for pad in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
            shape = {"auto_pad": pad, "strides": [2, 3]}
            self.check("Conv", 11, x, normal(6, 2, 3, 4), normal(6), group=2, **shape)
            self.check("ConvTranspose", 11, x, normal(4, 3, 3, 4), normal(6), group=2, **shape)
            self.check("MaxPool", 12, x, kernel_shape=[3, 4], outputs=2, **shape)
        for ceil, counts in itertools.product([0, 1], repeat=2):
            window = {"kernel_shape": [3, 3], "strides": [2, 3], "pads": [2, 0, 1, 1]}
            # ONNX Runtime 1.24 miscounts uneven pads, where ONNX's reference agrees with tg.
            even = {**window, "pads": [2] * 4} if counts else window
            self.check("AveragePool", 19, x, ceil_mode=ceil, count_include_pad=counts, **even)
            self.check("MaxPool", 12, x, ceil_mode=ceil, storage_order=counts, outputs=2, **window)

    def test_resizing(self):
        x = normal(1, 2, 5, 6)
        for mode, scales in itertools.product(["nearest", "linear"], [[2.0, 3.0], [1.5, 0.6]]):
            self.check("Resize", 10, x, np.float32([1, 1, *scales]), mode=mode)
        self.check("Upsample", 7, x, scales=[1.0, 1.0, 2.0, 2.5], mode="linear")
        mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
        for mode, mapping in itertools.product(["nearest", "linear", "cubic"], mappings):
            options = {"mode": mode, "coordinate_transformation_mode": mapping}
            self.check("Resize", 13, x, None, None, [1, 2, 10, 4], **options)

    def test_rearranging(self):
        x = normal(3, 4, 5)
        for start, end, step in itertools.product([-9, -2, 1, 9], [-(2**63), -2, 3], [-2, 3]):
            self.check("Slice", 13, x, [start], [end], [-1], [step])
        for mode in ["constant", "reflect", "edge"]:
            self.check("Pad", 18, x, [0, 2, -1, 1, 0, 2], mode=mode)
        self.check("Softmax", 11, x)
        self.check("Gather", 13, x, [[-1, 0], [2, 2]], axis=1)
        for reduction in ["add", "mul", "max", "min"]:
            places = rng.integers(-4, 4, (3, 11, 5))
            updates = normal(3, 11, 5)
            self.check("ScatterElements", 18, x, places, updates, axis=1, reduction=reduction)

    def test_regions(self):
        regions = np.float32([[0, 1, 7, 4], [-3, 2, 3, 12], [4, 4, 4.5, 4.2]])
        for mode, ratio in itertools.product(["avg", "max"], [0, 2]):
            options = {"mode": mode, "sampling_ratio": ratio, "output_height": 2}
            self.check("RoiAlign", 16, normal(2, 3, 8, 9), regions, [1, 0, 1], **options)

    def test_quantised(self):
        x = rng.integers(0, 256, (1, 3, 6, 6), np.uint8)
        given = [np.float32(0.02), np.uint8(120)]
        result = [np.float32(0.25), np.uint8(100)]
        filters = [rng.integers(-64, 64, (4, 3, 3, 3), np.int8), np.float32([1, 2, 3, 4]) / 64]
        filters.append(np.zeros(4, np.int8))
        bias = np.int32([5, -900, 0, 40])
        self.check("QLinearConv", 13, x, *given, *filters, *result, bias, pads=[1] * 4)
        columns = [rng.integers(-64, 64, (6, 4), np.int8), *filters[1:]]
        self.check("QLinearMatMul", 13, x, *given, *columns, *result)


class Exports(Comparison):
    def test_exports_run_in_onnx_runtime(self):
        weights = self.folder / "mnist.safetensors"
        training = ["--steps=40", "--batch=64", "--test-samples=8", f"--save={weights}"]
        subprocess.run([os.environ["TG_MNIST"], *training], check=True, capture_output=True)
        environment = {**os.environ, "EXPORTS": str(self.folder)}
        subprocess.run([os.environ["TEST_ONNX"], "[write]"], check=True, env=environment)
        for path in sorted(self.folder.glob("*.onnx")):
            with self.subTest(path.stem):
                onnx.checker.check_model(path, full_check=True)
                names = [value.name for value in onnx.load(path).graph.input]
                inputs = {
                    name: np.load(path.with_suffix(f".{i}.npy")) for i, name in enumerate(names)
                }
                theirs = in_runtime(path, inputs)["output"]
                error = self.agree(np.load(path.with_suffix(".npy")), theirs, 1e-4)
                print(f"{path.stem}: off by {error:.1e}")
        kinds = [node.op_type for node in onnx.load(self.folder / "mnist.onnx").graph.node]
        self.assertEqual([kinds.count(kind) for kind in ["Conv", "MaxPool", "MatMul"]], [4, 2, 1])


class Deployment(Comparison):
    def run_for(self, status, *command, **variables):
        environment = {**os.environ, **variables}
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stderr

    def export_resnet_18(self, images):
        import torch
        import torchvision
        from safetensors.torch import load_file

        net = torchvision.models.resnet18()
        net.load_state_dict(load_file(self.download("timm/resnet18.a1_in1k", "model.safetensors")))
        path = self.folder / "resnet18.onnx"
        given = (torch.from_numpy(images),)
        torch.onnx.export(net.eval(), given, path, output_names=["scores"], dynamo=False)
        return path

    def ship_application(self):
        """Returns its folder, which has of tg only the core and the plugin that cannot compile."""
        prefix, build, shipped = (self.folder / name for name in ["prefix", "build", "shipped"])
        source = shutil.copytree(Path(__file__).parent / "application", self.folder / "source")
        self.run_for(0, "cmake", "--install", os.environ["TG_BUILD"], "--prefix", prefix)
        self.run_for(0, "cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
        self.run_for(0, "cmake", "--build", build)
        self.run_for(0, "cmake", "--install", build, "--prefix", shipped)
        shutil.rmtree(prefix)
        return shipped

    def test_an_application_runs_a_saved_resnet_18_with_no_llvm(self):
        images, scores = self.folder / "images.npy", self.folder / "scores.npy"
        np.save(images, normal(1, 3, 224, 224))
        model, saved = self.export_resnet_18(np.load(images)), self.folder / "resnet18.tgp"
        name = onnx.load(model).graph.input[0].name
        expected = in_runtime(model, {name: np.load(images)})["scores"]

        shipped = self.ship_application()
        binaries = [path for path in shipped.rglob("*.so*") if not path.is_symlink()]
        size = sum(path.stat().st_size for path in binaries)
        self.assertEqual(len(binaries), 2)
        self.assertLess(size, 10_000_000)
        # Every build of LLVM has this message, whatever is stripped from it.
        self.assertIn(
            b"LLVM ERROR", (Path(os.environ["TG_BUILD"]) / "lib/tg/tg_cpu.so").read_bytes()
        )
        self.assertFalse(any(b"LLVM ERROR" in path.read_bytes() for path in binaries))

        command = [shipped / "application", saved, images, scores]
        empty_cache = {"TG_CACHE_DIR": str(self.folder / "unused"), "LD_DEBUG": "files"}
        is_x86 = platform.machine() == "x86_64"
        for dev in ["CPU::x86_64,x86-64-v2", "CPU"] if is_x86 else ["CPU"]:
            self.run_for(0, os.environ["TG_RUN"], model, "--compile", saved, DEV=dev)
            loaded = self.run_for(0, *command, **empty_cache)
            self.assertIn(str(shipped / "tg/tg_cpu.so"), loaded)
            self.assertNotIn("llvm", loaded.lower())
            error = self.agree(np.load(scores), expected, 1e-3)
            print(f"{dev}: off by {error:.1e}, with {size / 1e6:.1f} MB of binaries")
            scores.unlink()

        foreign, other = self.folder / "foreign.tgp", "aarch64" if is_x86 else "x86_64"
        self.run_for(0, os.environ["TG_RUN"], model, "--compile", foreign, DEV=f"CPU::{other}")
        self.assertIn(f"needs {other}", self.run_for(1, command[0], foreign, images, scores))


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
