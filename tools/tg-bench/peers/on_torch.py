"""Every workload, in eager PyTorch. As a program, it is tg-mnist: pass it the data's folder."""

import gzip
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from recipes import Run, Work, inputs_of, kind_of, model_inputs, product_of
from torch import nn
from torch.nn import functional

FUSED: dict[str, Callable[..., Any]] = {
    "attention": partial(functional.scaled_dot_product_attention, is_causal=True),
    "softmax": partial(torch.softmax, dim=-1),
    "layernorm": lambda x, gain, shift: functional.layer_norm(x, gain.shape, gain, shift),
    "gelu_chain": lambda x, y, z: functional.gelu(x * y + z, approximate="tanh"),
    "sum": torch.sum,
    "transpose": lambda x: x.t().contiguous(),
    "tiny_add": torch.add,
}


def convnet() -> Any:
    """With channels last, in which PyTorch is fastest."""
    layers = []
    for before, after, window in ((1, 32, 5), (32, 64, 3)):
        layers += [nn.Conv2d(before, after, window), nn.ReLU(), nn.Conv2d(after, after, window)]
        layers += [nn.ReLU(), nn.BatchNorm2d(after), nn.MaxPool2d(2)]
    net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(576, 10))
    return net.to(memory_format=torch.channels_last)


def trainer(parameters: Any, scores: Callable[[Any], Any]) -> Callable[[Any, Any], None]:
    optimizer = torch.optim.Adam(parameters)

    def step(inputs: Any, labels: Any) -> None:
        optimizer.zero_grad()
        functional.cross_entropy(scores(inputs), labels).backward()
        optimizer.step()

    return step


def transformer_step(work: Work) -> Run:
    layers, width, heads, texts, length, words = work["sizes"]
    block = nn.TransformerEncoderLayer(
        width, heads, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
    )
    blocks = nn.TransformerEncoder(block, layers, enable_nested_tensor=False)
    net = nn.ModuleList([nn.Embedding(words, width), blocks, nn.Linear(width, words)])
    mask = nn.Transformer.generate_square_subsequent_mask(length)
    step = trainer(
        net.parameters(), lambda x: net[2](blocks(net[0](x), mask, is_causal=True)).flatten(0, 1)
    )
    return partial(
        step, torch.randint(words, (texts, length)), torch.randint(words, (texts * length,))
    )


def language_model(work: Work) -> Run:
    from transformers import AutoModelForCausalLM

    dtype = torch.float32 if work["name"] == "prefill" else torch.bfloat16
    model = AutoModelForCausalLM.from_pretrained(work["model"], dtype=dtype)
    prompt, steps = torch.randint(1000, (1, work["tokens"][0])), work["tokens"][1]
    if work["name"] == "prefill":
        return partial(model, prompt, logits_to_keep=1)
    cache = model(prompt[:, :26]).past_key_values

    def decode() -> None:
        cache.crop(26)
        token = prompt[:, :1]
        for _ in range(steps):
            token = model(token, past_key_values=cache).logits.argmax(-1)

    return decode


def inference(work: Work) -> Run:
    if work["name"] == "resnet50":
        import torchvision

        net = torchvision.models.resnet50().eval().to(memory_format=torch.channels_last)
        return partial(net, torch.from_numpy(model_inputs(work, ["images"])["images"]))
    if work["name"] == "minilm":
        from transformers import AutoModel

        inputs = model_inputs(work, ["input_ids", "attention_mask", "token_type_ids"])
        net = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        return partial(net, **{name: torch.from_numpy(x) for name, x in inputs.items()})
    return language_model(work) if work["name"] in ("prefill", "decode_bf16") else None


def convolution(work: Work) -> Callable[..., Any]:
    stride, padding, groups = (
        work.get("stride", 1),
        work["shapes"][1][-1] // 2,
        work.get("groups", 1),
    )
    if "gradients" not in work:
        return partial(functional.conv2d, stride=stride, padding=padding, groups=groups)
    wanted = [i in work["gradients"] for i in range(3)]
    return lambda x, w, seed: torch.ops.aten.convolution_backward(
        seed, x, w, None, [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], groups, wanted
    )


def prepare(work: Work) -> Run:
    kind, inputs = kind_of(work), [torch.from_numpy(x) for x in inputs_of(work)]
    torch.set_grad_enabled(kind.endswith("_step"))
    if kind == "mnist_step":
        net = convnet()
        return partial(
            trainer(net.parameters(), net), torch.randn(512, 1, 28, 28), torch.arange(512) % 10
        )
    if kind == "transformer_step":
        return transformer_step(work)
    if "dims" in work:
        dims = work["dims"][0]
        return partial(getattr(torch, kind), *inputs, dims[0] if len(dims) == 1 else dims)
    if kind.startswith("conv"):
        return partial(convolution(work), *inputs)
    if kind == "matmul":
        return partial(product_of(work), *inputs)
    return partial(FUSED[kind], *inputs) if kind in FUSED else inference(work)


def train_and_score(folder: Path) -> None:
    def read(name: str, header: int) -> Any:
        data = bytearray(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(data, dtype=torch.uint8, offset=header)

    images, test_images = (
        read(f"{part}-images-idx3", 16).view(-1, 1, 28, 28) for part in ("train", "t10k")
    )
    labels, test_labels = (read(f"{part}-labels-idx1", 8).long() for part in ("train", "t10k"))
    net = convnet()
    step = trainer(net.parameters(), net)
    for picks in torch.randint(len(images), (70, 512)):
        step(images[picks].float(), labels[picks])
    net.eval().requires_grad_(False)
    guesses = torch.cat([net(some.float()).argmax(1) for some in test_images.split(500)])
    print(f"{(guesses == test_labels).sum()} of {len(guesses)} are right")


if __name__ == "__main__":
    train_and_score(Path(sys.argv[1]))
