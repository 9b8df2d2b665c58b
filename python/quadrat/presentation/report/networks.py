"""Networks for the page: the stored layout, with the values that show on hover."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from quadrat.association.pairs import strongest_first
from quadrat.presentation.report.tables import number

SIDE, MARGIN = 400, 24
"""In the drawing's own units, which the page scales. The margin leaves room for names."""
MOST_EDGES = 1500
"""More only darken the drawing, and slow the page."""
MOST_LABELS, LONGEST_LABEL, CROWD = 40, 16, 80
"""About as many names, letters in each and nodes between them as the drawing has room for."""
LETTER_WIDTH, LETTER_HEIGHT = 6.0, 10.0
"""Of the page's font, roughly: text cannot be measured here."""
NODE_VALUES = ("prevalence", "degree", "strength", "expected_influence", "community")
OCCASIONAL_VALUES = ("bridge_strength", "predictability")
"""Not every species or network has these."""
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Node:
    x: float
    y: float
    radius: float
    connected: bool
    tip: str


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    width: float
    positive: bool
    tip: str


@dataclass(frozen=True)
class Drawing:
    title: str
    nodes: list[Node]
    edges: list[Edge]
    labels: list[tuple[float, float, str]]
    total: int
    """The selected edges, of which the page may hold only the strongest."""


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _labels(nodes: list[Node], names: list[str], order: list[int]) -> list[tuple[float, float, str]]:
    """Names beside as many of the first nodes in `order` as have room for one."""
    # In a crowd, a name may cover species but never another name.
    avoided = [nodes[index] for index in order] if len(order) <= CROWD else []
    taken = [(it.x - it.radius, it.y - it.radius, it.x + it.radius, it.y + it.radius) for it in avoided]
    labels = []
    for index in order[: MOST_LABELS if avoided else MOST_LABELS // 4]:
        node, name = nodes[index], names[index]
        text = name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 7]}…{name[-6:]}"
        width, gap = LETTER_WIDTH * len(text), node.radius + 1
        lefts = (node.x + gap, node.x - gap - width, node.x - width / 2)
        tops = (node.y - LETTER_HEIGHT / 2, node.y - gap - LETTER_HEIGHT, node.y + gap)
        for top, left in product(tops, lefts):
            box = (left, top, left + width, top + LETTER_HEIGHT)
            if min(box) >= 0 and max(box) <= SIDE and not any(_overlap(box, other) for other in taken):
                taken.append(box)
                labels.append((round(left + width / 2, 1), round(top + 0.8 * LETTER_HEIGHT, 1), text))
                break
    return labels


def _edge_tip(pair: dict[Any, float]) -> str:
    lines = [f"{pair['source']} \u2013 {pair['target']}", f"estimate {number(pair['estimate'])}"]
    if pd.notna(pair["lower"]):
        lines.append(f"95% interval {number(pair['lower'])} to {number(pair['upper'])}")
    if pd.notna(q_value := pair.get("q_value")):
        lines.append(f"q-value {number(q_value)}")
    return "\n".join(lines)


def drawing(title: str, measures: pd.DataFrame, pairs: pd.DataFrame) -> Drawing:
    """One network, from its rows of network/nodes.csv and its table of pairs."""
    names = measures["species"].tolist()
    reach = SIDE / 2 - MARGIN
    # A few connected species among many are drawn as if they were alone.
    small, scale = (min(5.0, 36 / max(count, 1) ** 0.5) for count in (len(names), measures["degree"].gt(0).sum()))
    nodes = []
    for row in measures.to_dict("records"):
        x, y = round(SIDE / 2 + reach * row["x"], 1), round(SIDE / 2 - reach * row["y"], 1)
        radius = (scale if row["degree"] else small) * (0.6 + 0.6 * np.nan_to_num(row["prevalence"]) ** 0.5)
        known = (key for key in (*NODE_VALUES, *OCCASIONAL_VALUES) if pd.notna(row.get(key)))
        values = (f"{key.replace('_', ' ')} {number(row[key])}" for key in known)
        nodes.append(Node(x, y, round(radius, 1), row["degree"] > 0, "\n".join([row["species"], *values])))
    selected = strongest_first(pairs[pairs["selected"]])
    position = {name: index for index, name in enumerate(names)}
    edges = []
    for pair in selected.head(MOST_EDGES).to_dict("records")[::-1]:
        source, target = position[pair["source"]], position[pair["target"]]
        width = round(0.15 + scale / 8 + scale / 2.5 * min(abs(pair["estimate"]), 1), 2)
        edges.append(Edge(source, target, width, pair["estimate"] > 0, _edge_tip(pair)))
    order = np.argsort(-measures["strength"].to_numpy(), kind="stable").tolist()
    named = [index for index in order if nodes[index].connected or len(nodes) <= MOST_LABELS]
    return Drawing(title, nodes, edges, _labels(nodes, names, named), len(selected))
