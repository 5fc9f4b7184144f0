"""Measuring tools side by side, so that the machine's drift falls on all of them alike."""

import dataclasses
import math
import statistics
import time
from typing import Callable, Iterable, Mapping, TypeVar

from .session import progress

T = TypeVar("T")
FEWEST_ROUNDS = 3


def interleave(title: str, contenders: Mapping[str, Callable[[], T]],
               rounds: int, deadline: float = math.inf) -> dict[str, list[T]]:
    """Each contender's answers, one for each round. The order turns from round to round.

    After the first three, no round begins that would end past `deadline`, by time.monotonic.
    """
    began = time.monotonic()
    names = list(contenders)
    answers: dict[str, list[T]] = {name: [] for name in names}
    for turn in range(rounds):
        now = time.monotonic()
        if turn >= FEWEST_ROUNDS and now + (now - began) / turn > deadline:
            break
        progress(f"{title}: round {turn + 1} of {rounds}")
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            answers[name].append(contenders[name]())
    return answers


@dataclasses.dataclass(frozen=True)
class Spread:
    """A median and its quartiles. f"{spread:.2f}" gives "0.86 (0.84–0.88)"."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        values = list(values)
        if len(values) == 1:
            return cls(values[0], values[0], values[0])
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        return cls(median, low, high)

    @classmethod
    def of_ratios(cls, values: Iterable[float], bases: Iterable[float]) -> "Spread":
        """Each value is divided by the base of its own round."""
        return cls.of(value / base for value, base in zip(values, bases, strict=True))

    def __format__(self, form: str) -> str:
        return f"{self.median:{form}} ({self.low:{form}}–{self.high:{form}})"
