"""The text tables that sequencing tools write, known by their headers or by names that only sequences have."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quadrat.base.errors import QuadratError, listing
from quadrat.config.survey import SurveySettings
from quadrat.reading import names
from quadrat.reading.formats.grid import Grid, Variable
from quadrat.reading.layouts import totals, wide
from quadrat.reading.layouts.layout import Found, is_none
from quadrat.reading.layouts.table import Table
from quadrat.reading.notes import Answers, Question, chosen_sheet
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
    "taxpasta": r"taxonomy_id\t(?!count\t)",
    "mothur": r"taxlevel\trankid\ttaxon\t|representative_sequence\ttotal\t",
    "HUMAnN": r"#(pathway|gene family)[^\t]*\t",
}
"""Of the headers of tables with a row for each taxon."""
_KAIJU = re.compile(r"file\tpercent\treads\ttaxon_id\ttaxon_name\t")
_DESCRIBING = (
    *("ncbitaxid", "cladetaxid", "taxid", "taxonomyid", "taxonomylvl", "taxlevel", "rankid", "daughterlevels"),
    *("total", "confidence", "size", "sequence", "additionalspecies", *LINEAGE_COLUMNS, *RANKS),
)
_EDITED = (None, "BIOM")
"""Tables that no tool fixes, or that are often edited by hand. They get the doubts of any other table."""
_ONE_SAMPLE = ("relativeabundance", "newestreads")
_NO_TABLES = {
    r"@@taxid|%\treads\ttaxreads\t|[\d.]+\t\d+\t\d+\t(\d+\t\d+\t)?[ur-]\t[01]\t(unclassified|root)\t": (
        "a Kraken or CAMI profile, and no table of samples. Merge the samples first, "
        "as with combine_kreports.py, kraken-biom or `motus merge`."
    ),
    r"#compressed format": "a compressed count table. Write it in full, with mothur's count.seqs(compress=f).",
}
_UNASSIGNED = re.compile(r"un(assigned|classified|known)\b.*", re.IGNORECASE)


def _opening(grid: Grid, row: int | None) -> str:
    """A row's first cells, in the one spelling that the patterns know."""
    cells = [] if row is None else grid.words.spelt(grid.cells[row, :8])
    return "\t".join(cells).lower().replace("# ", "#") + "\t"


def _tool(opening: str) -> str | None:
    return next((name for name, pattern in _OPENINGS.items() if re.match(pattern, opening)), None)


def with_header(grid: Grid) -> Grid:
    """With the header's row where a tool's format fixes it, and the types that QIIME 2's metadata state."""
    openings = [_opening(grid, row) for row in range(min(len(grid.cells), 200 if grid.cells.size else 0))]
    for row, opening in enumerate(openings):
        for pattern, refusal in _NO_TABLES.items():
            if re.match(pattern, opening):
                raise QuadratError(f"{grid.source} is {refusal}")
        if opening.startswith("#q2:types\t"):
            above = [at for at in range(row) if re.match(r"#sample ?id\t|[^#\t]", openings[at])]
            if above:
                header, types = (grid.words.spelt(grid.cells[at]) for at in (above[-1], row))
                stated = {names.tidy(name): Variable(type=own.lower()) for name, own in zip(header, types, strict=True)}
                return replace(grid, header=above[-1], variables=stated)
        if _SHARED.match(opening) or _KAIJU.match(opening) or _tool(opening):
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
    opening = _opening(table.grid, table.grid.header)
    tool, layout = _tool(opening), _layout(table, opening)
    # The profilers' nested rows make sense only as their formats say.
    stated = tool in _EDITED and (settings.site or settings.species or settings.covariates is not None)
    if layout is None or stated or settings.covariates or settings.count or settings.layout not in (None, layout):
        return None
    if layout == "transposed":
        found = _with_a_row_per_taxon(table, tool, settings, site_table)
    elif _SHARED.match(opening):
        taxa = list(range(3, len(table.columns)))
        if (table.words.by_point[table.cells[:, 2]] != len(taxa)).any():
            table.note("interpreted", f"its '{table.columns[2]}' is not the number of columns", caution=True)
        found = _with_a_row_per_site(table, 1, taxa, [], settings, site_table)
    else:
        taxa = _taxon_columns(table)
        others = np.delete(range(len(table.columns)), [0, *taxa]).tolist()
        numbers = [table.columns[at] for at in others if wide.has_numbers(table, at) and table.valued[at]]
        if not all(map(names.is_covariate, numbers)):
            _ask_about_strangers(table, numbers)
        found = _with_a_row_per_site(table, 0, taxa, others, settings, site_table)
    table.note("interpreted", f"a table of sequence reads{f', as {tool} writes it' if tool else ''}")
    return replace(found, reads=True), layout


def _ask_about_strangers(table: Table, labels: list[str]) -> None:
    """Numbers beside the sequences may be more taxa, such as `Other`, or describe the samples."""
    if labels := np.compress(~totals.labelled(table, labels), labels).tolist():
        answers: Answers = {"if they are covariates": {"covariates": labels}, "if all are taxa": {"covariates": []}}
        raise Question(f"{table.source}: {listing(labels)} are not named as the taxa are.", table.section, answers)


def with_known_columns(table: Table, settings: SurveySettings) -> SurveySettings:
    """For a table that is read by its settings: those that its format implies, where the user gives none."""
    opening, implied = _opening(table.grid, table.grid.header), dict[str, object]()
    if _SHARED.match(opening):
        implied = {"layout": "wide", "site": table.columns[1:2], "species": table.columns[3:]}
    elif _KAIJU.match(opening):
        implied = {"layout": "long", "site": ["file"], "species": ["taxon_name"], "count": "reads"}
    elif not settings.count and (_tool(opening) or not (settings.site or settings.species)):
        implied = {"layout": _layout(table, opening)}
    return settings.model_copy(update={key: own for key, own in implied.items() if getattr(settings, key) is None})


def is_of_sequences(table: Table, species: list[str]) -> bool:
    """For a table that was read by its settings."""
    opening = _opening(table.grid, table.grid.header)
    return bool(_SHARED.match(opening) or _KAIJU.match(opening) or _tool(opening)) or _mostly_sequenced(species)


def _layout(table: Table, opening: str) -> str | None:
    """As the header fixes it, or else as the names of sequences show it, down the first column or along the top."""
    if _SHARED.match(opening) or _tool(opening):
        return "transposed" if _tool(opening) else "wide"
    if table.variety(0) < 1:
        return None
    # Samples may be named by hashes too, but never by lineages.
    of_samples = names.site_columns(table.columns[:1]) and names.share_like(LINEAGE, table.glance(0)) <= 0.5
    if _mostly_sequenced(table.glance(0)) and not (_taxon_columns(table) or of_samples):
        return "transposed"
    labelled = not table.valued[0] or not table.columns[0]
    return "wide" if labelled and _mostly_sequenced(np.compress(table.valued, table.columns).tolist()) else None


def _taxon_columns(table: Table) -> list[int]:
    return [at for at, name in enumerate(table.columns) if _is_taxon(name)]


def _is_taxon(name: str) -> bool:
    return ";" in name or any(pattern.fullmatch(name) for pattern in (LINEAGE, SEQUENCE, _UNASSIGNED))


def _mostly_sequenced(labels: list[str]) -> bool:
    return names.share_like(LINEAGE, labels) + names.share_like(SEQUENCE, labels) > 0.5


def _with_a_row_per_site(
    table: Table, key: int, taxa: list[int], others: list[int], settings: SurveySettings, site_table: Table | None
) -> Found:
    rows = np.flatnonzero(totals.others(table, sites := table.labels(key).texts(), "rows"))
    labels = {table.columns[key]: [sites[row] for row in rows]}
    return wide.read_block(table.with_rows(rows), settings, site_table, labels, taxa, others, answers=False)


def _with_a_row_per_taxon(table: Table, tool: str | None, settings: SurveySettings, site_table: Table | None) -> Found:
    columns = table.columns
    # Bracken gives each sample's reads and their fraction; Kraken those of the clade, and of the taxon alone.
    suffix = "_num" if columns[1:2] == ["taxonomy_id"] else "_all" if columns[1:2] == ["tot_all"] else ""
    stated = [] if is_none(settings.site) else table.columns_named(settings.site or [], "site")
    sites = stated or _sample_columns(table, suffix)
    if tool in _EDITED:
        wide.confirm_sites(table, sites, site_table)
    rest = np.delete(columns, [0, *sites]).tolist()
    table.note(
        "left out", "columns that are no samples", np.compress(totals.others(table, rest, "columns"), rest).tolist()
    )
    taxa = _taxa(table, tool)
    counted = totals.others(table, [taxon or "" for taxon in taxa], "rows")
    kept = {row: taxon for row, taxon in enumerate(taxa) if taxon is not None and counted[row]}
    table, species = table.with_rows(list(kept)), list(kept.values())
    if tool is None:
        _ask_about_strangers(table, [name for name in species if name and not _is_taxon(name)])
    across = [columns[at].removesuffix(suffix) for at in sites]
    if tool == "HUMAnN":
        across = [re.sub(r"_Abundance(-\w+)?$", "", site) for site in across]
    turned = table.turned(sites, species, across)
    found = wide.read_block(turned, settings, site_table, {"site": across}, list(range(len(kept))), [], answers=False)
    # NCBI's lineages do not show their ranks.
    return replace(found, lineages=dict(zip(species, [] if tool == "taxpasta" else lineages_in(table), strict=False)))


def _sample_columns(table: Table, suffix: str) -> list[int]:
    """A column with any numbers is a sample, so that text in it is asked about and does not lose the sample."""
    others = {*names.ranked(table.columns, _DESCRIBING), *np.flatnonzero(totals.labelled(table, table.columns))}
    places = [at for at in range(2 if suffix else 1, len(table.columns)) if at not in others]
    samples = [at for at in places if table.valued[at] or wide.has_numbers(table, at)]
    samples = names.ranked(table.columns, _ONE_SAMPLE) or [at for at in samples if table.columns[at].endswith(suffix)]
    if not samples:
        raise QuadratError(f"{table.source} has no columns of samples. Check that it is the survey.")
    return samples


def _taxa(table: Table, tool: str | None) -> Sequence[str | None]:
    """Each row's name or lineage, or None for a row whose reads another row holds too."""
    if table.columns[1:2] == ["tot_all"]:
        return _of_kraken(*(table.labels(table.column(name, "path")).texts() for name in ("lvl_type", "name")))
    if table.columns[0].lower() == "taxlevel":
        return _of_summary(table.labels(1).texts(), table.labels(2).texts())
    taxa = table.labels(1 if tool == "taxpasta" and table.columns[1] == "name" else 0).texts()
    if tool != "HUMAnN" or all("|" in name for name in taxa):
        return taxa
    table.note("left out", "rows that divide a function among taxa", [name for name in taxa if "|" in name])
    return [None if "|" in name else name for name in taxa]


def _of_kraken(ranks: list[str], taxa: list[str]) -> list[str | None]:
    """Lineages from a report, which lists its tree depth first. Ranks in between, such as S1, get none."""
    order, lineages = "RDKPCOFGS", []
    path: dict[str, str] = {}
    for rank, taxon in zip(ranks, taxa, strict=True):
        if len(rank) == 1 and rank in order:
            path = {own: step for own, step in path.items() if order.index(own) < order.index(rank)}
            path[rank] = f"{rank.lower()}__{taxon}"
        elif rank[1:].isdigit() and rank[0] in order:
            path = {own: step for own, step in path.items() if order.index(own) <= order.index(rank[0])}
        lineages.append(taxon if rank == "U" else "|".join(path.values()) if rank in path else None)
    return lineages


def _of_summary(places: list[str], taxa: list[str]) -> list[str]:
    """Lineages from mothur's rankID, in which 0.1.2 is a child of 0.1."""
    paths: dict[str, str] = {}
    for place, taxon in zip(places, taxa, strict=True):
        paths[place] = ";".join(filter(None, (paths.get(place.rpartition(".")[0]), taxon)))
    return [paths[place] for place in places]
