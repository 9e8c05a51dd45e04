#!/usr/bin/env python3
"""Prints transcendental_tables.hpp, to be passed through clang-format. It needs mpmath."""

from collections.abc import Callable, Sequence
from typing import Any

from mpmath import mp

Real = Any
Function = Callable[[Real], Real]
mp.prec = 300
POINTS = 120
ROUNDS = 25


def fit(
    f: Function,
    span: tuple[Real, Real],
    terms: int,
    weight: Function,
    divisor_terms: int = 1,
    starts_with_one: bool = False,
) -> tuple[list[Real], list[Real]]:
    """P and Q, lowest power first, that keep weight * |P / Q - f| small: Lawson's algorithm."""
    low, high = span
    xs = [low + (high - low) * mp.sinpi((i + 0.5) / POINTS / 2) ** 2 for i in range(POINTS)]
    ys, weights = [f(x) for x in xs], [weight(x) for x in xs]
    fixed = [mp.one] if starts_with_one else []
    rows = [
        [x**k for k in range(len(fixed), terms)] + [-y * x**k for k in range(1, divisor_terms)]
        for x, y in zip(xs, ys, strict=True)
    ]
    emphasis, divisors = [mp.one] * POINTS, [mp.one] * POINTS
    for round_number in range(ROUNDS):
        scales = [mp.sqrt(e) * w / d for e, w, d in zip(emphasis, weights, divisors, strict=True)]
        system = mp.matrix(
            [[s * entry for entry in row] for s, row in zip(scales, rows, strict=True)]
        )
        wanted = mp.matrix([s * (y - len(fixed)) for s, y in zip(scales, ys, strict=True)])
        solution = fixed + list(mp.lu_solve(system, wanted))
        p, q = solution[:terms], [mp.one, *solution[terms:]]
        divisors = [mp.polyval(q[::-1], x) for x in xs]
        errors = [
            w * abs(mp.polyval(p[::-1], x) / d - y)
            for x, y, w, d in zip(xs, ys, weights, divisors, strict=True)
        ]
        if round_number >= 3:  # The divisor settles first.
            emphasis = [e * error / max(errors) for e, error in zip(emphasis, errors, strict=True)]
    return p, q


def pieces(value: Real, widths: Sequence[int]) -> list[Real]:
    """Numbers with so many significant bits each, whose sum is nearly `value`."""
    parts: list[Real] = []
    for width in widths:
        rest = value - sum(parts)
        with mp.workprec(width):
            parts.append(+rest)
    return parts


def table(name: str, meaning: str, values: Sequence[Real]) -> None:
    if meaning:
        print(f"/// {meaning}")
    print(f"inline constexpr std::array {name}{{{', '.join(repr(float(v)) for v in values)}}};")


def both(name: str, meaning: str, single: Sequence[Real], double: Sequence[Real]) -> None:
    table(f"{name}_f32", meaning, single)
    table(f"{name}_f64", "", double)


def polynomials(
    name: str, meaning: str, f: Function, span: tuple[Real, Real], weight: Function, *terms: int
) -> None:
    both(name, meaning, *(fit(f, span, count, weight)[0] for count in terms))


def odd_ratio(name: str, f: Function, end: float, terms: int, divisor_terms: int) -> None:
    def over_x(z: Real) -> Real:
        return f(mp.sqrt(z)) / mp.sqrt(z)

    slope_is_one = mp.almosteq(over_x(mp.eps), 1, 1e-30)
    p, q = fit(over_x, (0, end**2), terms, lambda z: 1 / over_x(z), divisor_terms, slope_is_one)
    table(f"{name}_numerator_f32", f"{name}(x) / x as a ratio in x^2, for |x| <= {end}.", p)
    table(f"{name}_denominator_f32", "", q)


def exponential() -> None:
    span = (-0.3468, 0.3468)
    meaning = "(e^r - 1) / r, for |r| <= ln(2) / 2."
    polynomials(
        "exp", meaning, lambda r: mp.expm1(r) / r, span, lambda r: abs(r) / mp.exp(r), 5, 11
    )
    meaning = "(e^r - 1 - r) / r^2, likewise."
    polynomials("exp_tail", meaning, lambda r: (mp.expm1(r) - r) / r**2, span, abs, 5, 11)
    meaning = "ln(2) in pieces. The first times an exponent is exact."
    both("ln2", meaning, pieces(mp.ln2, [15, 24]), pieces(mp.ln2, [41, 53]))


def logarithm() -> None:
    def tail(z: Real) -> Real:
        return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2 - 2 * z / 3) / z**2

    meaning = "(2 atanh(s) - 2 s - 2/3 s^3) / s^5 in s^2, for |s| <= 0.172."
    polynomials("log_tail", meaning, tail, (0, 0.172**2), lambda z: z**2, 3, 7)
    two_thirds = mp.mpf(2) / 3
    both("two_thirds", "2/3 in pieces.", pieces(two_thirds, [24, 24]), pieces(two_thirds, [53, 53]))


def trigonometry() -> None:
    def sine(z: Real) -> Real:
        return (mp.sinc(mp.sqrt(z)) - 1) / z

    def cosine(z: Real) -> Real:
        return (mp.cos(mp.sqrt(z)) - 1) / z

    span = (0, 0.786**2)
    polynomials("sin", "(sin(r) - r) / r^3 in r^2, for |r| <= pi / 4.", sine, span, abs, 3, 6)
    polynomials("cos", "(cos(r) - 1) / r^2, likewise.", cosine, span, abs, 4, 7)
    meaning = "pi / 2 in pieces. All but the last times a number below 2^11, or 2^20, are exact."
    both("half_pi", meaning, pieces(mp.pi / 2, [13] * 3 + [24]), pieces(mp.pi / 2, [33] * 3 + [53]))
    with mp.workprec(1400):
        words = [int(mp.ldexp(2 / mp.pi, 64 * k)) % 2**64 for k in range(20)]
    print("/// The bits of 2 / pi. The point follows the first word.")
    listed = ", ".join(f"0x{word:016X}" for word in words)
    print(f"inline constexpr std::array<std::uint64_t, {len(words)}> two_over_pi{{{listed}}};")


def sigmoids() -> None:
    odd_ratio("tanh", mp.tanh, 8.0, 5, 5)
    odd_ratio("erf", mp.erf, 3.9, 6, 6)
    near, _ = fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, (0, 1), 12, lambda _: 1)
    table("erf_near_f64", "erf(x) / x - 1 in x^2, for |x| <= 1.", near)

    def far(t: Real) -> Real:
        return mp.erfc(1 / t - 2) * mp.exp((1 / t - 2) ** 2)

    span = (mp.one / 8 - 0.25, mp.one / 3 - 0.25)
    p, _ = fit(lambda u: far(u + 0.25), span, 12, lambda u: mp.exp(-((1 / (u + 0.25) - 2) ** 2)))
    table("erf_far_f64", "erfc(x) e^(x^2) in 1 / (x + 2) - 1/4, for 1 <= x <= 6.", p)


if __name__ == "__main__":
    print("// Written by transcendental_fit.py. Polynomials begin with their lowest power.")
    print("#pragma once\n\n#include <array>\n#include <cstdint>\n\nnamespace tg::ir::tables {\n")
    for section in (exponential, logarithm, trigonometry, sigmoids):
        section()
        print()
    print("}  // namespace tg::ir::tables")
