"""Measures durations and formats them."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator

Rows = Iterator[tuple[str, str]]
"""What was measured, and the figure."""


def seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def median_of(times: int, work: Callable[[], object]) -> float:
    return statistics.median(seconds(work) for _ in range(times))


def ms(taken: float) -> str:
    return f"{1000 * taken:,.{1 if taken < 0.01 else 0}f} ms"


def spread(samples: Iterable[float]) -> str:
    ordered = sorted(samples)
    return f"{ms(statistics.median(ordered))}; {ms(ordered[len(ordered) * 99 // 100])} at p99"


def beside(own: float, other: float, name: str) -> str:
    return f"{ms(own)}; {own / other:.2f} x {name} ({ms(other)})"
