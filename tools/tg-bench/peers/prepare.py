"""Fills a folder with the models that tg-bench and its peers share: prepare.py FOLDER."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnxruntime
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def save_case(model: Path, inputs: dict[str, Any]) -> None:
    expected = onnxruntime.InferenceSession(model).run(None, inputs)[0]
    for name, array in {**inputs, "expected": expected}.items():
        np.save(model.with_suffix(f".{name}.npy"), array)


def save_onnx(folder: Path) -> None:
    """ResNet-50 has random weights, which take as long as trained ones."""
    torch.manual_seed(0)
    images, net = torch.randn(1, 3, 224, 224), torchvision.models.resnet50()
    with torch.no_grad():
        net(images)  # With statistics of their own, no two layers' biases are stored as one.
    torch.onnx.export(
        net.eval(), (images,), folder / "resnet50.onnx", input_names=["images"], dynamo=False
    )
    save_case(folder / "resnet50.onnx", {"images": images.numpy()})
    shutil.copy(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "minilm.onnx"
    )
    ids = torch.randint(1000, 30000, (1, 128)).numpy()
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    save_case(folder / "minilm.onnx", inputs)


def save_gguf(path: Path, kind: Any) -> None:
    """It has no tokenizer, and is only fit for timing."""
    config = json.loads(Path(hf_hub_download(LANGUAGE_MODEL, "config.json")).read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    for add, key in (
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
    ):
        add(config[key])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(LANGUAGE_MODEL, "model.safetensors")).items():
        own = kind if tensor.dim() == 2 else gguf.GGMLQuantizationType.F32
        data = gguf.quantize(tensor.float().numpy(), own)
        writer.add_tensor(names.get_name(name, (".weight",)), data, raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main(folder: Path) -> None:
    if (folder / "complete").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    save_onnx(folder)
    for name in ("f32", "bf16", "q8_0"):
        save_gguf(folder / f"language.{name}.gguf", gguf.GGMLQuantizationType[name.upper()])
    (folder / "complete").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
