"""Tables and a chart of times, and their place in docs/performance.md."""

import html
import math
import statistics
from pathlib import Path
from typing import Any, NamedTuple

# The best median in ms, by who ran it and then by workload.
Times = dict[str, dict[str, float]]


class Limits(NamedTuple):
    gigaflops: float
    gigabytes: float

    def share(self, work: dict[str, Any], milliseconds: float) -> str:
        if work["operations"]:
            return f"{work['operations'] / milliseconds / 1e6 / self.gigaflops:.0%} FMA"
        return f"{work['bytes'] / milliseconds / 1e6 / self.gigabytes:.0%} memory"


def figure(number: float | None) -> str:
    return "" if number is None else f"{number:.3g}" if number < 999 else f"{number:,.0f}"


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def ratios_of(times: Times) -> dict[str, float]:
    """The fastest peer's time over tg's."""
    peers = [own for who, own in times.items() if who != "tg"]
    return {
        name: min(own[name] for own in peers if name in own) / taken
        for name, taken in times["tg"].items()
        if any(name in own for own in peers)
    }


def suite_table(works: list[dict[str, Any]], times: Times, limits: Limits) -> str:
    ratios = ratios_of(times)
    rows = [
        [
            f"`{work['name']}`",
            *(figure(own.get(work["name"])) for own in times.values()),
            f"{ratios[work['name']]:.2f}",
            limits.share(work, times["tg"][work["name"]]),
        ]
        for work in works
    ]
    # That one measures a call, and the others measure kernels.
    counted = [ratio for name, ratio in ratios.items() if name != "tiny_add"]
    return (
        f"{table(['Workload', *times, 'Ratio', 'Of the limit'], rows)}\n\n"
        f"{'Without `tiny_add`, the' if 'tiny_add' in ratios else 'The'} geometric mean is "
        f"{statistics.geometric_mean(counted):.2f}, and the lowest ratio {min(counted):.2f}. "
        f"The limits were {limits.gigaflops:.0f} GFLOP/s and {limits.gigabytes:.0f} GB/s."
    )


def chart(ratios: dict[str, float]) -> str:
    """A bar for each workload, from the fastest peer's speed, on a scale of logarithms."""
    level, height = 260, 22 * len(ratios) + 30
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 {height}" width="640" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{level}" y="16" text-anchor="middle">the fastest peer</text>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        y, length = 26 + 22 * row, round(max(-130, min(320, 140 * math.log2(ratio))))
        parts.append(
            f'<text x="8" y="{y + 13}">{html.escape(name)}</text>'
            f'<rect x="{level + min(length, 0)}" y="{y}" width="{abs(length)}" height="16" '
            f'fill="{"#2b7bba" if ratio >= 1 else "#d9772b"}"/>'
            f'<text x="{level + max(length, 0) + 6}" y="{y + 13}">{ratio:.2f}</text>'
        )
    return "\n".join([*parts, f'<path d="M{level} 22V{height}" stroke="black"/></svg>\n'])


def write_whole(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)


def replace_section(page: Path, name: str, text: str) -> None:
    """What stands between <!-- NAME --> and <!-- end -->."""
    before, start, rest = page.read_text().partition(f"<!-- {name} -->\n")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise ValueError(f"{page} has no place for the table of {name}")
    write_whole(page, f"{before}{start}{text}\n{end}{after}")
