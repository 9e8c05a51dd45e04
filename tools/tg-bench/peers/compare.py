"""Times tg and its peers in turn, prints the ratios, and writes them into docs/performance.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import report

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PROGRAMS = ROOT / "build/bin"
DATA = "/usr/share/datasets/fashion-mnist"
BLAS_PYTHON = Path(sys.prefix).with_name("peers-openblas") / "bin/python"
LIBRARIES = {"PyTorch": "on_torch", "JAX": "on_jax", "NumPy": "on_numpy"}
RUNTIMES = {"PyTorch": "on_torch", "ONNX Runtime": "on_onnxruntime", "llama.cpp": "on_llama_cpp"}
# For each suite of tg-bench: the seconds for each workload, and the peers.
SUITES = {"reference": (0.7, LIBRARIES), "sweep": (0.15, LIBRARIES), "models": (1.0, RUNTIMES)}


def output_of(*command: object, stdin: str | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, input=stdin, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def best_of(rounds: int, commands: dict[str, list[Any]], stdin: str = "") -> report.Times:
    times: report.Times = {who: {} for who in commands}
    for turn in range(rounds):
        for who, command in commands.items():
            print(f"round {turn + 1} of {rounds}: {who}", file=sys.stderr)
            for name, taken in json.loads(output_of(*command, stdin=stdin)).items():
                times[who][name] = min(taken, times[who].get(name, taken))
    return times


def compare_suite(suite: str, rounds: int, models: Path) -> str:
    seconds, peers = SUITES[suite]
    bench, options = PROGRAMS / "tg-bench", ["--seconds", seconds, "--models", models]
    limits = [bench, "limits", "--json", "--seconds", 0.2]
    commands = {
        "limits before": limits,
        "tg": [bench, suite, "--json", *options],
        "limits after": limits,
    }
    for who, module in peers.items():
        python = BLAS_PYTHON if who == "NumPy" else sys.executable
        commands[who] = [python, HERE / "time_peer.py", module, *options]
    listed = output_of(bench, suite, "--list")
    times = best_of(rounds, commands, listed)
    around = [times.pop("limits before"), times.pop("limits after")]
    rates = [
        (work["operations"] or work["bytes"]) / min(own[work["name"]] for own in around) / 1e6
        for work in map(json.loads, output_of(bench, "limits", "--list").splitlines())
    ]
    if suite == "reference":
        report.write_whole(ROOT / "docs/performance.svg", report.chart(report.ratios_of(times)))
    works = [json.loads(line) for line in listed.splitlines()]
    return report.suite_table(works, times, report.Limits(*rates))


def run_process(command: list[Any], is_cold: bool = False) -> tuple[float, float]:
    """Its milliseconds, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, **({"TG_CACHE_DIR": empty} if is_cold else {})}
        start = time.perf_counter()
        process = subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        taken = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return 1000 * taken, usage.ru_maxrss * 1024 / 1e6


def compare_processes(rounds: int, models: Path) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        resnet = [PROGRAMS / "tg-run", models / "resnet50.onnx", "--output", folder]
        resnet += ["--input", models / "resnet50.images.npy"]
        for name, command in (
            ("A small program", [PROGRAMS / "tg-first-result"]),
            ("`tg-run` on ResNet-50", resnet),
        ):
            run_process(command)
            for is_cold in (False, True):
                runs = [run_process(command, is_cold) for _ in range(max(rounds, 3))]
                taken = statistics.median(milliseconds for milliseconds, _ in runs)
                rows.append([name + ", with an empty cache" * is_cold, report.figure(taken), ""])
    training: dict[str, list[Any]] = {
        "`tg-mnist`": [PROGRAMS / "tg-mnist"],
        "The same in PyTorch": [sys.executable, HERE / "on_torch.py", DATA],
    }
    run_process([PROGRAMS / "tg-mnist", "--steps", "3"])
    turns = [[run_process(command) for command in training.values()] for _ in range(rounds)]
    for name, own in zip(training, zip(*turns, strict=True), strict=True):
        rows.append([name, *map(report.figure, min(own))])
    overheads = best_of(
        rounds, {"tg": [PROGRAMS / "tg-bench", "overheads", "--json", "--seconds", 0]}
    )
    rows += [[f"`tg-bench {name}`", report.figure(ms), ""] for name, ms in overheads["tg"].items()]
    return report.table(["What", "ms", "Peak MB"], rows)


def main() -> None:
    known = [*SUITES, "processes"]
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"of {', '.join(known)}; all by default"
    )
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(known):
        parser.error(f"there is no suite {unknown.pop()}")
    # These would tie the peers' BLAS to another processor's kernels, and tg to another device.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "BEAM", "TG_BEAM"):
        os.environ.pop(name, None)
    os.environ["TG_DEV"] = "CPU"
    models = Path(sys.prefix).with_name("bench-models")
    for suite in arguments.suites or known:
        if suite in ("models", "processes"):
            output_of(sys.executable, HERE / "prepare.py", models)
        if suite in SUITES:
            text = compare_suite(suite, arguments.rounds, models)
        else:
            text = compare_processes(arguments.rounds, models)
        print(text, end="\n\n", flush=True)
        report.replace_section(ROOT / "docs/performance.md", suite, text)


if __name__ == "__main__":
    main()
