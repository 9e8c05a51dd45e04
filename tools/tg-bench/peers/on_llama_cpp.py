"""The language model, as llama.cpp's own llama-bench times it."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from recipes import CORES, Work

FORMATS = {"prefill": "f32", "decode_bf16": "bf16", "decode_int8": "q8_0"}


def measure(work: Work) -> float | None:
    if work["name"] not in FORMATS:
        return None
    prompt, steps = work["tokens"]
    counts = ["-p", prompt, "-n", 0] if work["name"] == "prefill" else ["-p", 0, "-n", steps]
    model = work["folder"] / f"language.{FORMATS[work['name']]}.gguf"
    command = [
        Path(sys.executable).with_name("llama-bench"),
        "-m",
        model,
        "-t",
        CORES,
        "-o",
        "json",
    ]
    said = subprocess.run(list(map(str, command + counts)), check=True, capture_output=True)
    return float(statistics.median(json.loads(said.stdout)[0]["samples_ns"])) / 1e6
