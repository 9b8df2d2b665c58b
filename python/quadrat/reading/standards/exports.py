"""The text tables that sequencing tools write, known by their headers or by names that only sequences have."""

import re
from dataclasses import replace

import numpy as np

from quadrat.base.errors import QuadratError
from quadrat.config.survey import SurveySettings
from quadrat.reading import names
from quadrat.reading.codes import recoded
from quadrat.reading.formats.grid import Grid, Variable
from quadrat.reading.layouts.layout import Found
from quadrat.reading.layouts.repeats import merge_sites, merge_species
from quadrat.reading.layouts.table import Table
from quadrat.reading.layouts.values import matrix
from quadrat.reading.notes import chosen_sheet
from quadrat.reading.standards.lineages import LINEAGE, LINEAGE_COLUMNS, RANKS, lineages_in

SHARED = re.compile(rb"(\xef\xbb\xbf)?label\W+Group\W+num", re.IGNORECASE)
SEQUENCE = re.compile(r"[ACGTN]{40,}|[0-9a-f]{32}|(?i:asv|zotu)[ _.-]?\d+")
_SHARED = re.compile(r"label\tgroup\tnum(otus|asvs|phylo\w*)\t")
_OPENINGS = {
    "BIOM": r"#otu ?id\t|#feature ?id\t",
    "MetaPhlAn": r"#?clade_name\t",
    "mOTUs": r"#(consensus_taxonomy|motu)\t",
    "KrakenTools": r"#classification\t|#perc\ttot_all\t",
    "Bracken": r"name\ttaxonomy_id\ttaxonomy_lvl\t",
    "mothur": r"taxlevel\trankid\ttaxon\t",
}
"""Of the headers of tables with a row for each taxon."""
_DESCRIBING = (
    *("ncbitaxid", "cladetaxid", "taxid", "taxonomyid", "taxonomylvl", "taxlevel", "rankid", "daughterlevels"),
    *("total", "confidence", "size", "sequence", "additionalspecies", *LINEAGE_COLUMNS, *RANKS),
)
_ONE_SAMPLE = ("relativeabundance", "newestreads")
_KRAKEN_REPORT = re.compile(r"[\d.]+\t\d+\t\d+\t(\d+\t\d+\t)?[UR-]\t[01]\t(unclassified|root)\t")
_UNASSIGNED = re.compile(r"un(assigned|classified|known)\b.*", re.IGNORECASE)


def _opening(grid: Grid, row: int) -> str:
    return "\t".join(grid.words.spelt(grid.cells[row, :8])).lower().replace("# ", "#") + "\t"


def with_header(grid: Grid) -> Grid:
    """With the header's row where a tool's format fixes it, and the types that QIIME 2's metadata state."""
    openings = [_opening(grid, row) for row in range(min(len(grid.cells), 200 if grid.cells.size else 0))]
    for row, opening in enumerate(openings):
        if opening.startswith("@@taxid") or _KRAKEN_REPORT.match(
            opening.replace("\tu\t", "\tU\t").replace("\tr\t", "\tR\t")
        ):
            raise QuadratError(
                f"{grid.source} is a Kraken or CAMI profile, and no table of samples. Merge the samples first, "
                "as with combine_kreports.py, kraken-biom or `motus merge`."
            )
        if opening.startswith("#q2:types\t"):
            above = [at for at in range(row) if re.match(r"#sample ?id\t|[^#\t]", openings[at])]
            if above:
                header, types = (grid.words.spelt(grid.cells[at]) for at in (above[-1], row))
                stated = {names.tidy(name): Variable(type=own.lower()) for name, own in zip(header, types, strict=True)}
                return replace(grid, header=above[-1], variables=stated)
        if _SHARED.match(opening) or any(re.match(pattern, opening) for pattern in _OPENINGS.values()):
            return replace(grid, header=row)
    return grid


def shared_part(grid: Grid, settings: SurveySettings) -> Grid:
    """A mothur shared file has a table for each label, such as a distance, and may repeat its header for each."""
    if grid.header is None or not _SHARED.match(_opening(grid, grid.header)):
        return grid
    labels = np.array(grid.words.spelt(grid.cells[:, 0]))
    labels[: grid.header] = ""
    known = [label for label in dict.fromkeys(labels.tolist()) if label.lower() not in ("", "label")]
    if len(known) < 2:
        return grid
    rows = np.flatnonzero(labels == chosen_sheet(grid.source, known, settings.sheet, "survey", "label"))
    header = np.flatnonzero(np.char.lower(labels[: rows[0]]) == "label")[-1]
    cells = np.zeros_like(grid.cells[:, : np.count_nonzero(grid.cells[rows[0]])])
    cells[[header, *rows]] = grid.cells[[header, *rows], : cells.shape[1]]
    return replace(grid, cells=cells, header=int(header))


def read_export(table: Table, settings: SurveySettings, site_table: Table | None) -> tuple[Found, str] | None:
    """The survey and its layout, or None for any other table, and where the settings say which columns are which."""
    header = table.grid.header
    opening = "" if header is None else _opening(table.grid, header)
    if settings.site or settings.species or settings.covariates or settings.count or settings.layout == "long":
        return None
    tool = next((name for name, pattern in _OPENINGS.items() if re.match(pattern, opening)), None)
    taxa = [at for at, name in enumerate(table.columns) if _is_sequenced(name) or _UNASSIGNED.fullmatch(name)]
    if _SHARED.match(opening):
        found, layout = _with_a_row_per_site(table, 1, list(range(3, len(table.columns))), [], settings), "wide"
        stated = table.words.by_point[table.cells[:, 2]]
        if (stated != len(found.species)).any():
            table.note("interpreted", f"its '{table.columns[2]}' is not the number of columns", caution=True)
    elif tool or (
        _mostly_sequenced(table.glance(0))
        and table.variety(0) == 1
        and not taxa
        and not names.site_columns(table.columns[:1])
    ):
        found, layout = _with_a_row_per_taxon(table, settings), "transposed"
    elif (
        _mostly_sequenced([table.columns[at] for at in np.flatnonzero(table.valued)])
        and (not table.valued[0] or not table.columns[0])
        and table.variety(0) == 1
    ):
        others = np.setdiff1d(np.arange(1, len(table.columns)), taxa).tolist()
        found, layout = _with_a_row_per_site(table, 0, taxa, others, settings), "wide"
    else:
        return None
    if settings.layout not in (None, layout):
        return None
    table.note("interpreted", f"a table of sequence reads{f', as {tool} writes it' if tool else ''}")
    return merge_species(merge_sites(replace(found, reads=True), settings, site_table), settings), layout


def is_of_sequences(table: Table, species: list[str]) -> bool:
    """For a table that was read by its settings."""
    header = table.grid.header
    opening = "" if header is None else _opening(table.grid, header)
    return any(re.match(own, opening) for own in (_SHARED.pattern, *_OPENINGS.values())) or _mostly_sequenced(species)


def _is_sequenced(name: str) -> bool:
    return bool(LINEAGE.fullmatch(name) or SEQUENCE.fullmatch(name))


def _mostly_sequenced(labels: list[str]) -> bool:
    return names.share_like(LINEAGE, labels) + names.share_like(SEQUENCE, labels) > 0.5


def _found(block: Table, sites: list[str], header: str, others: Table, settings: SurveySettings) -> Found:
    if "" in sites or "" in block.columns:
        raise QuadratError(f"{block.source} has a sample or a taxon with no name. Name or remove it.")
    values, scale = matrix(recoded(block, settings.codes, range(len(block.columns))), settings, answers=False)
    return Found(values, scale, sites, block.columns, {header: sites}, others)


def _with_a_row_per_site(table: Table, key: int, taxa: list[int], others: list[int], settings: SurveySettings) -> Found:
    table.note("interpreted", "not species, so kept as covariates", [table.columns[at] for at in others])
    sites = table.labels(key).texts()
    return _found(table.with_columns(taxa), sites, table.columns[key], table.with_columns(others), settings)


def _with_a_row_per_taxon(table: Table, settings: SurveySettings) -> Found:
    columns, taxa = table.columns, table.labels(0).texts()
    # Bracken gives each sample's reads and their fraction; Kraken those of the clade, and of the taxon alone.
    suffix = "_num" if columns[1:2] == ["taxonomy_id"] else "_all" if columns[1:2] == ["tot_all"] else ""
    describing = set(names.ranked(columns, _DESCRIBING))
    sites = names.ranked(columns, _ONE_SAMPLE) or [
        at
        for at in range(2 if suffix else 1, len(columns))
        if at not in describing and columns[at].endswith(suffix) and table.valued[at]
    ]
    if not sites:
        raise QuadratError(f"{table.source} has no columns of samples. Check that it is the survey.")
    table.note("left out", "columns that are no samples", np.delete(columns, [0, *sites]).tolist())
    if suffix == "_all":
        taxa = _of_kraken(*(table.labels(table.column(name, "path")).texts() for name in ("lvl_type", "name")))
    elif columns[0].lower() == "taxlevel":
        taxa = _of_summary(table.labels(1).texts(), table.labels(2).texts())
    rows = [
        row
        for row, taxon in enumerate(taxa)
        if taxon or table.grid.header is None or not (suffix or columns[0].lower() == "taxlevel")
    ]
    table, taxa = table.with_rows(rows), [taxa[row] for row in rows]
    across = [columns[at].removesuffix(suffix) for at in sites]
    turned = table.turned(sites, taxa, across)
    found = _found(turned, across, "site", turned.with_columns([]), settings)
    return replace(found, lineages=dict(zip(taxa, lineages_in(table), strict=False)))


def _of_kraken(ranks: list[str], taxa: list[str]) -> list[str]:
    """Lineages from a report, which lists its tree depth first. Ranks in between, such as S1, get none."""
    order, lineages = "RDKPCOFGS", []
    path: dict[str, str] = {}
    for rank, taxon in zip(ranks, taxa, strict=True):
        if len(rank) == 1 and rank in order:
            path = {own: step for own, step in path.items() if order.index(own) < order.index(rank)}
            path[rank] = f"{rank.lower()}__{taxon}"
        elif rank[1:].isdigit() and rank[0] in order:
            path = {own: step for own, step in path.items() if order.index(own) <= order.index(rank[0])}
        lineages.append(taxon if rank == "U" else "|".join(path.values()) if rank in path else "")
    return lineages


def _of_summary(places: list[str], taxa: list[str]) -> list[str]:
    """Lineages from mothur's rankID, in which 0.1.2 is a child of 0.1."""
    paths: dict[str, str] = {}
    for place, taxon in zip(places, taxa, strict=True):
        paths[place] = ";".join(filter(None, (paths.get(place.rpartition(".")[0]), taxon)))
    return [paths[place] for place in places]
