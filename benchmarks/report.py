"""Ratios, their goals and the closing table."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    text: str
    least: float = 0
    most: float = math.inf


def at_most(ratio: float) -> Goal:
    return Goal(f"<= {ratio}", most=ratio)


def at_least(ratio: float) -> Goal:
    return Goal(f">= {ratio}", least=ratio)


FINISHES = Goal("finishes")
"""Any ratio meets it, since a case whose program fails gives none."""


@dataclass(frozen=True)
class Ratio:
    name: str
    numerator: float
    denominator: float
    goal: Goal | None = None
    note: str = ""

    @property
    def value(self) -> float:
        return self.numerator / self.denominator


def table(ratios: Sequence[Ratio], failed: Sequence[str] = ()) -> str:
    """Gives the medians over the rounds of each ratio, and names the cases that failed."""
    names = list(dict.fromkeys(ratio.name for ratio in ratios))
    width = max(map(len, ["a / b", *names, *failed]))
    lines = [f"{'a / b':{width}}{'a':>8}{'b':>8}{'ratio':>7}{'least':>7}{'most':>7}  goal"]
    lines += [f"{name:{width}}{_figures([ratio for ratio in ratios if ratio.name == name])}" for name in names]
    lines += [f"{case:{width}}{'':49}FAILED" for case in failed]
    return "\n".join(line.rstrip() for line in lines)


def _figures(rounds: Sequence[Ratio]) -> str:
    values, goal = [each.value for each in rounds], rounds[0].goal
    numerator = statistics.median(each.numerator for each in rounds)
    denominator = statistics.median(each.denominator for each in rounds)
    ratio = statistics.median(values)
    verdict = f"{goal.text:10}{'met' if goal.least <= ratio <= goal.most else 'MISSED'}" if goal else ""
    figures = f"{numerator:8.1f}{denominator:8.1f}{ratio:7.2f}{min(values):7.2f}{max(values):7.2f}"
    return f"{figures}  {verdict:18}{rounds[-1].note}"
