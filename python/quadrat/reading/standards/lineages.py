"""Lineages, such as `k__Bacteria; p__Firmicutes`, as the sequencing tools and their databases write them."""

import re
from collections.abc import Mapping
from typing import get_args

from quadrat.config.survey import Rank
from quadrat.reading import names
from quadrat.reading.layouts.table import Table

RANKS: tuple[str, ...] = get_args(Rank)
LINEAGE_COLUMNS = ("taxonomy", "consensuslineage", "consensustaxonomy", "lineage", "taxon")
LINEAGE = re.compile(
    r"(?:[dkpr]|sk|D_0)_{1,2}\w.*[|;].*|(?:[dk]|sk|D_0)__.*|Root(?:;.*)?|(?:Bacteria|Archaea|Eukaryota)[|;].*"
)
_LETTERS = dict(zip("dkpcofgst", RANKS, strict=True)) | {"sk": "domain"}
_PREFIX = re.compile(r"(?:([a-z]{1,2})(?:__|_(?=[A-Z])|:)|D_\d+__|__)?(.*?)(?:\([\d.]+\))?")
_UNNAMED = re.compile(
    r"(un(classified|cultured|identified|assigned|known)\b.*|.* unclassified|.*metagenome|other|na|none|)",
    re.IGNORECASE,
)

Lineage = tuple[str, ...]
"""A name, or an empty one, for each of `RANKS`."""


def steps_of(lineage: str) -> tuple[str, ...]:
    """R turns the marks between them into stops."""
    return tuple(step.strip() for step in re.split(r"[|;]|,(?=[a-z]:)|\.+(?=[a-z]?__)", lineage.rstrip("; ")))


def has_clear_ranks(lineage: str) -> bool:
    """Without prefixes a rank is known by its place, which holds for seven of them at most."""
    steps = [step for step in steps_of(lineage) if step.lower() != "root"]
    return len(steps) <= 7 or bool(re.match(r"[a-z]{1,2}[_:]", steps[0]))


def parsed(lineage: str) -> Lineage:
    found = dict.fromkeys(RANKS, "")
    steps = [_PREFIX.fullmatch(step) for step in steps_of(lineage) if step.lower() not in ("root", "r__root")]
    for place, step in enumerate(filter(None, steps), 1):
        rank = _LETTERS.get(step[1]) if step[1] else RANKS[place] if place < len(RANKS) else None
        name = " ".join(step[2].strip('"').replace("_", " ").split())
        if rank and not _UNNAMED.fullmatch(name):
            found[rank] = name
    if found["genus"] and found["species"][:1].islower():
        found["species"] = f"{found['genus']} {found['species']}"
    return tuple(found.values())


def of_ranks(named: Mapping[str, str]) -> str:
    return ";".join(f"{letter}__{named[rank]}" for letter, rank in _LETTERS.items() if rank in named and letter != "sk")


def lineages_in(table: Table) -> list[str]:
    """For each row, from a column for each rank or from one of whole lineages. Empty if the table has neither."""
    ranks = {rank: at for rank in RANKS for at in names.ranked(table.columns, [rank])}
    whole = names.ranked(table.columns, LINEAGE_COLUMNS)
    for at in whole:
        if any(len(steps_of(entry)) > 1 or "__" in entry for entry in table.glance(at)):
            return table.labels(at).texts()
    rows = zip(*(table.labels(at).texts() for at in ranks.values()), strict=True)
    return [
        of_ranks({rank: re.sub(r"^[a-z]__", "", name) for rank, name in zip(ranks, row, strict=True)}) for row in rows
    ]
