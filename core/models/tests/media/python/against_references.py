"""tg's models of speech and images give what transformers, timm, ultralytics and diffusers do."""

import contextlib
import json
import os
import re
import select
import shutil
import subprocess
import tempfile
import unittest
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

torch.set_grad_enabled(False)
# Importing OpenCV changes where programs look for libraries.
environment = dict(os.environ)


def photograph(name):
    """One of the two that come with ultralytics."""
    package = find_spec("ultralytics")
    assert package and package.origin
    return Path(package.origin).parent / "assets" / name


def calibrate(net, images):
    """Gives random weights the statistics of these images, so that the signal does not fade."""
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.uniform_(0.3, 0.7)
            layer.bias.normal_(0.3, 0.1)
    net.train()(images)
    return net.eval()


class Comparison(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        torch.manual_seed(0)

    def run_program(self, program, *arguments, stdin=b"", status=0):
        result = subprocess.run(
            [os.environ[program], *map(str, arguments)],
            input=stdin,
            capture_output=True,
            env=environment,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return (result.stderr if status else result.stdout).decode()

    def tg(self, *arguments, **options):
        return self.run_program("TG_MODEL", *arguments, **options)

    def values(self, kind, model, file, *more):
        path = self.folder / "values.safetensors"
        self.run_program("MEDIA_VALUES", kind, model, file, path, *more)
        return load_file(path)

    def agree(self, name, ours, theirs, tolerance=1e-3):
        self.assertEqual(ours.shape, theirs.shape)
        error = float((ours - theirs).abs().max())
        print(f"{name}: off by {error:.1e}")
        self.assertLessEqual(error, tolerance)


class Speech(Comparison):
    processor: Any
    model: Any
    name = "openai/whisper-tiny"
    sentences = (
        "The weather is very nice today, and we are going to the park.",
        "Please remember to close the door when you leave the house.",
        "My brother works in a small office near the station.",
        "We had a long conversation about music and history.",
        "The children were playing football in the garden all afternoon.",
        "She bought a new computer because the old one was too slow.",
        "Tomorrow morning the train will leave from the second platform.",
        "Nobody could explain why the lights went out last night.",
        "The doctor told him to drink more water and to get some rest.",
        "There are many beautiful mountains in the south of the country.",
        "I would like a cup of coffee and a piece of cake.",
        "Thank you very much for listening to this story.",
    )

    @classmethod
    def setUpClass(cls):
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        cls.processor = WhisperProcessor.from_pretrained(cls.name)
        cls.model = WhisperForConditionalGeneration.from_pretrained(cls.name)

    def say(self, text, voice="en-us"):
        """16-bit samples at 16 kHz."""
        from scipy.io import wavfile
        from scipy.signal import resample_poly

        path = self.folder / "said.wav"
        subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", path, text], check=True)
        rate, samples = wavfile.read(path)
        return (0.8 * resample_poly(samples.astype(float), 16000, rate)).astype(np.int16)

    def wav(self, samples, rate=16000):
        from scipy.io import wavfile

        wavfile.write(self.folder / "speech.wav", rate, samples)
        return self.folder / "speech.wav"

    def features(self, samples, **options):
        return self.processor(samples / 32768, sampling_rate=16000, return_tensors="pt", **options)

    def their_text(self, samples, **options):
        ids = self.model.generate(self.features(samples).input_features, **options)
        return self.processor.decode(ids[0], skip_special_tokens=True).strip() + "\n"

    def test_logits_and_text(self):
        samples = self.say(self.sentences[0])
        ids = self.processor.tokenizer(self.sentences[0]).input_ids
        theirs = self.model(**self.features(samples), decoder_input_ids=torch.tensor([ids])).logits
        ours = self.values("speech", self.name, self.wav(samples), *ids)
        self.agree("Whisper", ours["logits"], theirs[0])
        self.assertEqual(bytes(ours["text"].tolist()).decode() + "\n", self.their_text(samples))

    def test_text_in_each_format(self):
        from scipy.signal import resample_poly

        samples = self.say(self.sentences[1])
        text = self.their_text(samples)
        self.assertIn("close the door", text)
        path = self.wav(samples)
        self.assertEqual(self.tg("transcribe", self.name, path), text)
        self.assertEqual(self.tg("transcribe", self.name, "-", stdin=path.read_bytes()), text)
        for rate, dtype, scale, channels in (
            (44100, np.int16, 1, 2),
            (48000, np.float32, 2.0**-15, 1),
            (96000, np.int32, 2.0**16, 6),
        ):
            with self.subTest(rate=rate):
                one = (resample_poly(samples.astype(float), rate, 16000) * scale).astype(dtype)
                path = self.wav(np.stack([one] * channels, 1), rate)
                self.assertEqual(self.tg("transcribe", self.name, path), text)

    def test_languages(self):
        samples = self.say("Guten Morgen, ich habe heute keine Zeit.", "de")
        path = self.wav(samples)
        self.assertEqual(self.tg("transcribe", self.name, path), self.their_text(samples))
        self.assertEqual(
            self.tg("transcribe", self.name, path, "--language", "de", "--translate"),
            self.their_text(samples, language="de", task="translate"),
        )
        refusal = self.tg("transcribe", self.name, path, "--language", "xx", status=1)
        self.assertIn("no language 'xx'", refusal)

    def test_long_audio(self):
        samples = self.say(" ".join(self.sentences))
        self.assertGreater(len(samples), 45 * 16000)
        inputs = self.features(samples, truncation=False, return_attention_mask=True)
        theirs = self.model.generate(**inputs, return_timestamps=True, return_segments=True)
        lines = self.tg("transcribe", self.name, self.wav(samples), "--timestamps").splitlines()
        self.assertEqual(len(lines), len(theirs["segments"][0]))
        for line, segment in zip(lines, theirs["segments"][0], strict=True):
            start, end, text = line.split(" ", 2)
            self.assertEqual(text, self.processor.decode(segment["tokens"]).strip())
            self.assertAlmostEqual(float(start), float(segment["start"]), delta=0.2)
            self.assertAlmostEqual(float(end), float(segment["end"]), delta=0.2)

    def test_silence(self):
        self.assertEqual(self.tg("transcribe", self.name, self.wav(np.zeros(80000, np.int16))), "")

    def test_hiss(self):
        hiss = (100 * torch.randn(80000)).numpy().astype(np.int16)
        self.assertEqual(self.tg("transcribe", self.name, self.wav(hiss)), "")
        samples = self.say(self.sentences[1])[: len(hiss)]
        samples += 8 * hiss[: len(samples)]
        self.assertEqual(
            self.tg("transcribe", self.name, self.wav(samples)), self.their_text(samples)
        )

    def test_live_stream(self):
        """Each sentence comes out while the stream is still open."""
        header = self.wav(np.zeros(1, np.int16)).read_bytes()[:40] + b"\xff" * 4
        command = [os.environ["TG_MODEL"], "transcribe", self.name, "-"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as process:
            assert process.stdin and process.stdout
            process.stdin.write(header)
            for sentence in self.sentences[:2]:
                samples = self.say(sentence)
                process.stdin.write(samples.tobytes())
                process.stdin.flush()
                self.assertTrue(select.select([process.stdout], [], [], 600)[0])
                self.assertEqual(process.stdout.readline().decode(), self.their_text(samples))
            self.assertEqual(process.communicate()[0], b"")
        self.assertEqual(process.returncode, 0)


class Classes(Comparison):
    def check_timm(self, name, net, source, image):
        import timm

        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
        batch = transform(Image.open(image).convert("RGB"))[None]
        ours = self.values("image", source, image)
        torch.testing.assert_close(ours["input"], batch, atol=1e-6, rtol=0)
        self.agree(name, ours["logits"], net(batch))
        return net(batch)[0]

    def check_trained(self, name):
        import timm

        source = f"timm/{name}.a1_in1k"
        net = timm.create_model(f"hf-hub:{source}", pretrained=True).eval()
        self.check_timm(name, net, source, photograph("zidane.jpg"))
        best = self.check_timm(name, net, source, photograph("bus.jpg")).softmax(0).topk(5)
        lines = self.tg("classify", source, photograph("bus.jpg")).splitlines()
        self.assertIn("bus", lines[0])
        for line, score, index in zip(lines, *best, strict=True):
            label, ours = line.rsplit(" ", 1)
            self.assertEqual(label, timm.data.ImageNetInfo().index_to_description(int(index)))
            self.assertAlmostEqual(float(ours), float(score), delta=2e-4)

    def test_resnet18(self):
        self.check_trained("resnet18")

    def test_resnet50(self):
        self.check_trained("resnet50")

    def test_other_kinds_of_resnet(self):
        import timm

        small = self.folder / "small.png"
        Image.open(photograph("bus.jpg")).resize((61, 97)).convert("L").save(small)
        for name in "resnet10t", "seresnext26d_32x4d":
            net = calibrate(timm.create_model(name, num_classes=7), torch.randn(2, 3, 128, 128))
            timm.models._hub.save_for_hf(net, self.folder / name, safe_serialization=True)
            self.check_timm(name, net, self.folder / name, small)
        (self.folder / "config.json").write_text('{"architecture": "resnetaa50"}')
        self.assertIn("resnetaa50", self.tg("classify", self.folder, small, status=1))

    def test_efficientnet_as_onnx(self):
        import torchvision
        from torchvision.transforms._presets import ImageClassification

        image = photograph("bus.jpg")
        batch = ImageClassification(crop_size=224)(Image.open(image))[None]
        net = torchvision.models.efficientnet_b0(num_classes=20, stochastic_depth_prob=0)
        calibrate(net, torch.cat([batch, torch.randn(1, 3, 224, 224)]))
        path = self.folder / "net.onnx"
        torch.onnx.export(net, (batch,), path, dynamo=False)
        self.assertGreater((net(batch) - net(batch.flip(2))).abs().max(), 0.01)
        self.agree("EfficientNet-B0", self.values("image", path, image)["logits"], net(batch))
        (self.folder / "labels.txt").write_text("\n".join(f"class {i}" for i in range(20)))
        lines = self.tg("classify", path, image, "--labels", self.folder / "labels.txt")
        self.assertEqual(
            re.findall(r"class (\d+)", lines), [*map(str, net(batch)[0].topk(5)[1].tolist())]
        )

    def test_processors_of_transformers(self):
        import transformers

        net = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
        image = photograph("zidane.jpg")
        for kind in "ViT", "ConvNext", "MobileNetV2", "EfficientNet":
            with self.subTest(kind):
                processor = getattr(transformers, f"{kind}ImageProcessorPil")()
                if kind == "ConvNext":
                    processor.size.shortest_edge = 224
                processor.save_pretrained(self.folder)
                batch = processor(Image.open(image), return_tensors="pt").pixel_values
                torch.onnx.export(net, (batch,), self.folder / "model.onnx", dynamo=False)
                self.agree(kind, self.values("image", self.folder, image)["input"], batch, 1e-5)


class Boxes(Comparison):
    def test_yolov8n(self):
        os.environ.update(YOLO_CONFIG_DIR=str(self.folder), YOLO_OFFLINE="true")
        os.environ.update(YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
        self.enterContext(contextlib.chdir(self.folder))  # Its exports go there.
        from ultralytics import YOLO

        model = YOLO("yolov8n.yaml")
        images = [
            Image.open(photograph(name)).resize((640, 640)) for name in ("bus.jpg", "zidane.jpg")
        ]
        calibrate(model.model, torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 255)
        # The weights are random. With these, some places score above the threshold.
        for head in model.model.model[-1].cv3:
            head[-1].weight.normal_(0, 0.3)
            head[-1].weight -= head[-1].weight.mean(1, keepdim=True)
            head[-1].bias.fill_(-4.5)
        model.model.names = {i: f"it's number {i}" if i % 2 else f"class {i}" for i in range(80)}
        path = model.export(format="onnx", simplify=False)
        reference = YOLO(path)
        small = self.folder / "small.png"
        Image.open(photograph("bus.jpg")).crop((0, 300, 601, 777)).save(small)
        for image in photograph("bus.jpg"), small:
            theirs = reference(image, iou=0.7, max_det=3000)[0]
            unsuppressed = len(reference(image, iou=1.0, max_det=3000)[0])
            self.assertTrue(5 < len(theirs) < unsuppressed, (len(theirs), unsuppressed))
            drawn = self.folder / "drawn.png"
            output = self.tg("detect", path, image, "-o", drawn, "--max-detections", 3000)
            ours = [line.rsplit(" ", 5) for line in output.splitlines()]
            self.assertEqual(len(ours), len(theirs))
            print(f"{image.name}: {len(ours)} boxes of {unsuppressed}")
            # Nearly equal scores may be in either order.
            for *corners, score, index in theirs.boxes.data.tolist():
                same = np.array([row[1:] for row in ours if row[0] == theirs.names[index]], float)
                errors = np.abs(same - [score, *corners]) / [1e-3, 0.1, 0.1, 0.1, 0.1]
                self.assertLessEqual(errors.max(1).min(), 1)
            changed = (np.array(Image.open(drawn)) != np.array(Image.open(image))).any(2)
            left, top, right, _ = theirs.boxes.xyxy[0].round().int().tolist()
            self.assertTrue(right > left and changed[top, left:right].all())


class Diffusion(Comparison):
    def save_tokenizer(self, folder):
        """In the files that Stable Diffusion 1.x has."""
        from tokenizers.pre_tokenizers import ByteLevel

        letters = sorted(ByteLevel.alphabet())
        merges = ["c a", "ca t</w>", "r e", "re d</w>", "o n</w>"]
        tokens = [*letters, *(f"{x}</w>" for x in letters), *(x.replace(" ", "") for x in merges)]
        tokens += ["<|startoftext|>", "<|endoftext|>"]
        settings = {"tokenizer_class": "CLIPTokenizer", "model_max_length": 77}
        folder.mkdir(exist_ok=True)
        (folder / "vocab.json").write_text(json.dumps({x: i for i, x in enumerate(tokens)}))
        (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]))
        (folder / "tokenizer_config.json").write_text(
            json.dumps({**settings, "pad_token": tokens[-1]})
        )
        return len(tokens)

    def small_pipeline(self):
        """Stable Diffusion 1.x with all its levels, but narrow and with random weights."""
        import diffusers
        from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

        words = self.save_tokenizer(self.folder / "words")
        sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}
        ids = {"bos_token_id": words - 2, "eos_token_id": words - 1}
        pipeline = diffusers.StableDiffusionPipeline(
            vae=diffusers.AutoencoderKL(
                down_block_types=["DownEncoderBlock2D"] * 4,
                up_block_types=["UpDecoderBlock2D"] * 4,
                block_out_channels=[8, 16, 16, 16],
                layers_per_block=2,
                norm_num_groups=4,
            ),
            text_encoder=CLIPTextModel(
                CLIPTextConfig(vocab_size=words, num_hidden_layers=2, **sizes, **ids)
            ),
            tokenizer=CLIPTokenizer.from_pretrained(self.folder / "words"),
            unet=diffusers.UNet2DConditionModel(
                sample_size=16,
                block_out_channels=[16, 32, 32, 32],
                cross_attention_dim=32,
                attention_head_dim=2,
                norm_num_groups=4,
            ),
            scheduler=diffusers.PNDMScheduler(
                beta_start=0.00085,
                beta_end=0.012,
                beta_schedule="scaled_linear",
                skip_prk_steps=True,
                steps_offset=1,
            ),
            safety_checker=None,
            feature_extractor=None,
            requires_safety_checker=False,
        )
        for part in pipeline.vae, pipeline.text_encoder, pipeline.unet:
            for parameter in part.parameters():
                if parameter.dim() == 1:  # Or else all norms would be alike.
                    parameter += 0.1 * torch.randn_like(parameter)
        pipeline.set_progress_bar_config(disable=True)
        pipeline.save_pretrained(self.folder / "model")
        return pipeline

    def imagine(self, *arguments):
        self.tg("imagine", self.folder / "model", *arguments, "-o", self.folder / "out.png")
        return np.array(Image.open(self.folder / "out.png")).astype(int)

    def compare(
        self,
        name,
        pipeline,
        *flags,
        prompt="A red cat, on 2 mats!",
        size=(16, 16),
        **options,
    ):
        latents = torch.randn(1, 4, *size)
        np.save(self.folder / "noise.npy", latents)
        ours = self.imagine(prompt, "--steps", 6, "--latents", self.folder / "noise.npy", *flags)
        theirs = np.array(pipeline(prompt, num_inference_steps=6, latents=latents, **options)[0][0])
        self.assertEqual(ours.shape, theirs.shape)
        self.assertGreater(theirs.std(), 10)
        print(f"{name}: {(ours != theirs).mean():.2%} of samples differ")
        self.assertLessEqual(np.abs(ours - theirs).max(), 1)
        self.assertLess((ours != theirs).mean(), 0.01)

    def use_older_files(self):
        """Stable Diffusion 1.x has no tokenizer.json, and other names for some weights."""
        shutil.rmtree(self.folder / "model/tokenizer")
        self.save_tokenizer(self.folder / "model/tokenizer")
        for file, pattern, rename in (
            ("text_encoder/model", r"^(text_model\.)?", lambda _: "text_model."),
            (
                "vae/diffusion_pytorch_model",
                r"to_(q|k|v|out\.0)",
                lambda m: {"q": "query", "k": "key", "v": "value"}.get(m[1], "proj_attn"),
            ),
        ):
            path = self.folder / "model" / f"{file}.safetensors"
            save_file(
                {re.sub(pattern, rename, k): v.clone() for k, v in load_file(path).items()}, path
            )

    def test_pndm(self):
        self.compare("PNDM", self.small_pipeline())

    def test_other_files_and_options(self):
        import diffusers

        pipeline = self.small_pipeline()
        self.use_older_files()
        self.compare("Older files", pipeline, "--negative-prompt", "dog", negative_prompt="dog")
        self.compare("A long prompt", pipeline, prompt="Größe " * 40)
        self.compare("Odd size", pipeline, "--guidance", 1, size=(9, 14), guidance_scale=1)
        settings = pipeline.scheduler.config
        pipeline.scheduler = diffusers.DDIMScheduler.from_config(settings, clip_sample=False)
        pipeline.scheduler.save_pretrained(self.folder / "model/scheduler")
        self.compare("DDIM", pipeline)
        pipeline.scheduler = diffusers.EulerDiscreteScheduler.from_config(
            settings, timestep_spacing="leading"
        )
        self.compare("Euler", pipeline, "--scheduler", "euler")
        first, again, other = (self.imagine("cat", "--steps", 2, "--seed", n) for n in (1, 1, 2))
        self.assertEqual(first.shape, (128, 128, 3))
        self.assertTrue((first == again).all() and (first != other).any())


if __name__ == "__main__":
    unittest.main()
