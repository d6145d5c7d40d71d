"""Lays a graph out in rows, top to bottom, after Sugiyama."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean

from flow_assets.documentation.pages import Name

_HEIGHT, _ROW, _GAP, _MARGIN, _LETTER = 44, 78, 24, 12, 7.9
_SWEEPS = 6


@dataclass(eq=False)
class Box:
    """A node of the drawing, or without a name a point where an edge crosses a row. `x` is its centre."""

    name: Name | None
    row: int
    x: float = 0.0
    above: list["Box"] = field(default_factory=list, repr=False)
    below: list["Box"] = field(default_factory=list, repr=False)
    height = _HEIGHT

    @property
    def width(self) -> int:
        return max(150, round(len(self.name.name) * _LETTER) + 44) if self.name else 0

    @property
    def top(self) -> int:
        return _MARGIN + self.row * _ROW


@dataclass(frozen=True)
class DrawnEdge:
    source: Name
    user: Name
    path: str
    """The edge as SVG path data."""


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[Box]
    edges: list[DrawnEdge]


def lay_out(inputs: Mapping[Name, Sequence[Name]]) -> Drawing:
    """Positions the nodes and edges. `inputs` maps every node to its predecessors."""
    boxes = {name: Box(name, row) for name, row in _rows_of(inputs).items()}
    pairs = [(source, name) for name, sources in inputs.items() for source in sources]
    chains = [_chain(boxes[source], boxes[name]) for source, name in pairs]
    rows: dict[int, list[Box]] = defaultdict(list)
    for box in dict.fromkeys([*boxes.values(), *(box for chain in chains for box in chain)]):
        rows[box.row].append(box)
    for sweep in range(2 * _SWEEPS + 1):
        for _, row in sorted(rows.items(), reverse=sweep % 2 == 1):
            _place(row, {box: fmean(b.x for b in (box.below if sweep % 2 else box.above) or [box]) for box in row})
    everything = [box for row in rows.values() for box in row]
    left = min((box.x - box.width / 2 for box in everything), default=0)
    for box in everything:
        box.x = round(box.x - left + _MARGIN)
    width = round(max((box.x + box.width / 2 for box in everything), default=0)) + _MARGIN
    height = max((box.top for box in everything), default=0) + _HEIGHT + _MARGIN
    edges = [DrawnEdge(*pair, _path(chain)) for pair, chain in zip(pairs, chains, strict=True)]
    return Drawing(width, height, list(boxes.values()), edges)


def _rows_of(inputs: Mapping[Name, Sequence[Name]]) -> dict[Name, int]:
    forward = {name: list(sources) for name, sources in inputs.items()}
    while True:
        try:
            order = list(TopologicalSorter(forward).static_order())
            break
        except CycleError as error:
            # A target may read the relation that it writes. That edge is drawn upwards.
            source, name = min(pairwise(error.args[1]), key=lambda edge: edge[1].category != "relation")
            forward[name].remove(source)
    rows: dict[Name, int] = {}
    users = defaultdict(list)
    for name in order:
        rows[name] = max((rows[source] + 1 for source in forward[name]), default=0)
        for source in forward[name]:
            users[source].append(name)
    for name in reversed(order):
        # As close to its first user as it can be, which keeps edges short.
        rows[name] = min((rows[user] - 1 for user in users[name]), default=rows[name])
    return rows


def _chain(start: Box, end: Box) -> list[Box]:
    step = 1 if end.row > start.row else -1
    chain = [start, *(Box(None, row) for row in range(start.row + step, end.row, step)), end]
    for upper, lower in pairwise(chain[::step]):
        upper.below.append(lower)
        lower.above.append(upper)
    return chain


def _place(row: list[Box], wanted: dict[Box, float]) -> None:
    """Places a row's boxes near their wanted positions without overlap. Crowded neighbours move as a block."""
    row.sort(key=wanted.__getitem__)
    offsets = [0.0, *accumulate((a.width + b.width) / 2 + _GAP for a, b in pairwise(row))]
    blocks: list[list[float]] = []
    for box, offset in zip(row, offsets, strict=True):
        blocks.append([wanted[box] - offset])
        while len(blocks) > 1 and fmean(blocks[-2]) > fmean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    starts = [start for block in blocks for start in [fmean(block)] * len(block)]
    for box, offset, start in zip(row, offsets, starts, strict=True):
        box.x = start + offset


def _path(chain: list[Box]) -> str:
    steps: list[str] = []
    for one, other in pairwise(chain):
        start, end = (one.top + _HEIGHT, other.top) if other.row > one.row else (one.top, other.top + _HEIGHT)
        middle = (start + end) // 2
        bend = f"C{one.x},{middle} {other.x},{middle} {other.x},{end}"
        steps.append(f"{'L' if steps else 'M'}{one.x},{start} {bend}")
    return " ".join(steps)
