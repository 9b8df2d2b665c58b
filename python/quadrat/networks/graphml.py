"""GraphML that meets the schema and reads back the same everywhere, whatever the names hold."""

import re
from io import BytesIO
from typing import Any

import networkx as nx

_OUTSIDE_TOKEN = re.compile(r"[^A-Za-z0-9._:À-ÖØ-öø-ÿ-]|_(?=x[0-9A-F]{4})")
_OUTSIDE_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def token(name: object) -> str:
    """A name as the schema allows for identifiers. Other characters are spelt as in SQL/XML: a space is `_x0020_`."""
    return _OUTSIDE_TOKEN.sub(lambda match: f"_x{ord(match[0]):04X}_", str(name)) or "_x0000"


def _legal(value: object) -> object:
    return _OUTSIDE_XML.sub("\N{REPLACEMENT CHARACTER}", value) if isinstance(value, str) else value


def graphml(graph: "nx.Graph[Any]") -> bytes:
    names = {node: token(node) for node in graph}
    safe: nx.Graph[str] = nx.Graph()
    safe.graph.update({key: _legal(value) for key, value in graph.graph.items()})
    for node, attributes in graph.nodes(data=True):
        safe.add_nodes_from([(names[node], {token(key): _legal(value) for key, value in attributes.items()})])
    safe.add_edges_from((names[source], names[target], edge) for source, target, edge in graph.edges(data=True))
    file = BytesIO()
    # Not `write_graphml`, whose bytes depend on whether lxml is installed.
    nx.write_graphml_xml(safe, file)
    # A reader would turn a bare carriage return into a line feed.
    return file.getvalue().replace(b"\r", b"&#13;")
