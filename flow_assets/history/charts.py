"""The shapes of the report's charts, as SVG paths in a box that the page stretches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from flow_assets.history.formatting import duration, short_amount
from flow_assets.history.querying import Row

WIDTH, HEIGHT = 600, 100
_MOST_DOTS = 40
_ROUND_SECONDS = (1, 2, 4, 6, 10, 20, 30, 40, 60, 120, 240, 360, 600, 1200, 1800, 2400, 3600)


@dataclass(frozen=True)
class Chart:
    """The axis labels and SVG paths of one chart, whose axis starts at zero."""

    top: str
    middle: str
    line: str
    band: str
    dots: str
    unusual: str


def round_up(value: float) -> float:
    """Rounds up to an axis maximum whose half is also a round number."""
    power = 10.0 ** math.floor(math.log10(max(value, 1)))
    tops = (round(step * power) for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10))
    return next(top for top in tops if top >= value and top % 2 == 0)


def _top(figure: str, highest: float) -> float:
    if figure != "seconds":
        return round_up(highest)
    return next((step for step in _ROUND_SECONDS if step >= highest), 0) or round_up(highest / 3600) * 3600


def trend(figure: str, points: Sequence[Row], span: tuple[float, float]) -> Chart:
    """A line through each bucket's median, in a band from its lowest value to its highest."""
    top, (start, end) = _top(figure, max(point["high"] for point in points)), span

    def places(name: str) -> list[str]:
        return [
            f"{(point['time'] - start) / (end - start) * WIDTH if end > start else WIDTH / 2:.0f} "
            f"{HEIGHT - point[name] / top * HEIGHT:.0f}"
            for point in points
            if point[name] is not None
        ]

    def dots(*names: str) -> str:
        # A stroke of no length stays round however the box is stretched.
        return "".join(f"M{place}h0" for place in dict.fromkeys(place for name in names for place in places(name)))

    spell = duration if figure == "seconds" else short_amount
    lows, highs = places("low"), places("high")
    return Chart(
        top=spell(top),
        middle=spell(top / 2),
        line="M" + " ".join(places("middle")),
        band="M" + " ".join([*highs, *reversed(lows)]) + "Z" if lows != highs else "",
        dots=dots("middle") if len(points) <= _MOST_DOTS else "",
        unusual=dots("lowest_unusual", "highest_unusual"),
    )
