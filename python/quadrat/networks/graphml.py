"""GraphML that meets the schema and reads back the same everywhere, whatever the names hold.

networkx's writer will not do. It puts the graph's data last, and Cytoscape gives data to the latest node or edge. It
also spells infinity in a way that Java cannot read.
"""

import re
from collections.abc import Mapping
from math import sqrt
from numbers import Integral, Real
from typing import Any
from xml.sax.saxutils import escape

import networkx as nx
import numpy as np

GEPHI_DRAWS = {"nodelabel", "z", "xpos", "ypos", "zpos", "size", "color", "r", "g", "b"}
"""Gephi takes node attributes of exactly these names for drawing properties, as it does our `x`, `y` and `label`."""
CYTOSCAPE_OWNS = {"selected", "suid"}
"""Its own node columns, in any case, besides our `name`. No token spells its `shared name`."""

_OUTSIDE_TOKEN = re.compile(r"[^A-Za-z0-9._:À-ÖØ-öø-ÿ-]|_(?=x[0-9A-F]{4})")
_OUTSIDE_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_HEAD = (
    '<?xml version="1.0" encoding="utf-8"?>\n'
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xsi:schemaLocation="http://graphml.graphdrawing.org/xmlns http://graphml.graphdrawing.org/xmlns/1.0/graphml.xsd">'
)


def token(name: object) -> str:
    """A name as the schema allows for identifiers. Other characters are spelt as in SQL/XML: a space is `_x0020_`."""
    return _OUTSIDE_TOKEN.sub(lambda match: f"_x{ord(match[0]):04X}_", str(name)) or "_x0000"


def _titles(attributes: set[str]) -> dict[str, str]:
    """The name in the file of each attribute of the nodes. One that an importer would misread gains `trait_`."""
    titles = {name: token(name) for name in attributes}
    given = {title.lower() for title in titles.values()}
    taken = set(CYTOSCAPE_OWNS)
    # Cytoscape merges columns that differ only in case. The one in lower case keeps its name, as all of ours are so.
    for name in sorted(attributes, key=lambda name: (name != name.lower(), name)):
        if name in GEPHI_DRAWS or titles[name].lower() in taken:
            while titles[name].lower() in given | taken:
                titles[name] = f"trait_{titles[name]}"
        taken.add(titles[name].lower())
    return titles


def _typed(value: object) -> tuple[str, str]:
    """A value's type and text, both as in Java."""
    if isinstance(value, bool | np.bool_):
        return "boolean", str(value).lower()
    if isinstance(value, Integral):
        return "long", str(value)
    if isinstance(value, Real):
        return "double", str(value).replace("inf", "Infinity")
    # A reader would turn a bare carriage return into a line feed.
    return "string", escape(_OUTSIDE_XML.sub("\N{REPLACEMENT CHARACTER}", str(value)), {"\r": "&#13;"})


def graphml(graph: "nx.Graph[Any]") -> bytes:
    """The nodes need an `x` and a `y` in the unit disc."""
    keys: dict[tuple[str, str, str], int] = {}

    def data(scope: str, attributes: Mapping[str, object]) -> str:
        elements = []
        for title, value in attributes.items():
            kind, text = _typed(value)
            elements.append(f'<data key="d{keys.setdefault((scope, title, kind), len(keys))}">{text}</data>')
        return "".join(elements)

    ids = {node: token(node) for node in graph}
    titles = _titles({name for node in graph for name in graph.nodes[node]})
    # Gephi draws nodes 20 units wide and does not rescale their places. This puts neighbours about 50 apart.
    radius = 40 * sqrt(len(graph) + 60)
    body = [data("graph", graph.graph)]
    for node, values in graph.nodes(data=True):
        placed = values | {axis: round(radius * values[axis], 2) for axis in "xy"}
        body.append(f'<node id="{ids[node]}">{data("node", {titles[name]: placed[name] for name in placed})}</node>')
    for source, target, values in graph.edges(data=True):
        body.append(f'<edge source="{ids[source]}" target="{ids[target]}">{data("edge", values)}</edge>')
    declared = [
        f'<key id="d{key}" for="{scope}" attr.name="{title}" attr.type="{kind}"/>'
        for (scope, title, kind), key in keys.items()
    ]
    return "\n".join([_HEAD, *declared, '<graph edgedefault="undirected">', *body, "</graph>\n</graphml>\n"]).encode()
