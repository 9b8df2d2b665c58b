"""BIOM tables (https://biom-format.org), as JSON or HDF5. Their values stay sparse until the species are chosen."""

import json
import re
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa

from quadrat.base.errors import QuadratError
from quadrat.config.survey import SurveySettings
from quadrat.reading.formats.limits import within_limit
from quadrat.reading.layouts.layout import Found
from quadrat.reading.layouts.table import Table
from quadrat.reading.layouts.values import zeros_and_ones
from quadrat.reading.notes import Notes
from quadrat.reading.standards.archives import HDF5, not_a_table
from quadrat.reading.standards.frames import frame_grid
from quadrat.reading.standards.lineages import LINEAGE_COLUMNS, RANKS, of_ranks

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"]*"\s*:')
_DATA = re.compile(rb'"data"\s*:\s*(\[[-+\d\s.,eE\[\]]*\])')
_OF_CELLS = ("sheet", "header", "site", "species", "covariates", "count", "codes")


def is_biom(content: bytes) -> bool:
    return content.startswith(HDF5) or _JSON.match(content) is not None


def read_biom(source: str, content: bytes, settings: SurveySettings, notes: Notes) -> Found:
    from biom.exception import BiomException
    from scipy.sparse import csr_array

    if useless := [key for key in _OF_CELLS if getattr(settings, key)]:
        raise QuadratError(f"{source} is a BIOM table, which has no use for `survey.{useless[0]}`. Remove it.")
    try:
        table = (_from_hdf5 if content.startswith(HDF5) else _from_json)(source, content)
    except QuadratError:
        raise
    except (BiomException, OSError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise QuadratError(f"{source} is a damaged BIOM table ({error!r}). Try `biom validate-table`.") from None
    values: Any = csr_array(table.matrix_data.T)
    values.eliminate_zeros()
    if not values.nnz or not np.isfinite(values.data).all():
        raise QuadratError(f"{source} is empty, or has values that are no numbers.")
    sites, species = (list(map(str, table.ids(axis))) for axis in ("sample", "observation"))
    about = table.metadata(axis="sample") or [{}] * len(sites)
    keys = list(dict.fromkeys(key for own in about for key in own))
    columns = [
        pa.array([None if own.get(key) is None else str(own[key]) for own in about], pa.string()) for key in keys
    ]
    grid = frame_grid(source, ["", *keys], [pa.array(sites), *columns], {})
    covariates = Table(grid, "survey", settings, notes, keys, grid.cells[1:, 1:], np.arange(len(sites)))
    lineages = dict(zip(species, map(_lineage, table.metadata(axis="observation") or ()), strict=False))
    scale: Any = "presences" if zeros_and_ones(values.data) else "amounts"
    return Found(values, scale, sites, species, {"site": sites}, covariates, lineages, reads=True)


def _within_limits(source: str, shape: Any, values: int) -> None:
    within_limit(source, int(shape[0]), "columns")
    within_limit(source, int(shape[1]), "rows")
    within_limit(source, values, "values of a sparse table")


def _from_hdf5(source: str, content: bytes) -> Any:
    import biom
    import h5py

    with h5py.File(BytesIO(content)) as file:
        if "observation" not in file or "sample" not in file:
            raise not_a_table(source, "HDF5 other than BIOM")
        _within_limits(
            source, [len(file[f"{axis}/ids"]) for axis in ("observation", "sample")], len(file["sample/matrix/data"])
        )
        return biom.Table.from_hdf5(file)


def _from_json(source: str, content: bytes) -> Any:
    import biom
    from scipy.sparse import coo_matrix

    if not (data := _DATA.search(content)) or b'"matrix_element_type"' not in content:
        raise not_a_table(source, "JSON other than a whole BIOM table")
    about = json.loads(content[: data.start(1)] + b"[]" + content[data.end(1) :])
    dense = about.pop("matrix_type", None) == "dense"
    _within_limits(source, about["shape"], content.count(b",", *data.span(1)) // (1 if dense else 3))
    # As Python's lists, the numbers would take twenty times the memory.
    numbers = np.fromstring(data[1].translate(None, b"[] \t\r\n"), sep=",")
    if dense:
        matrix = coo_matrix(numbers.reshape(about["shape"]))
    else:
        rows, columns, values = numbers.reshape(-1, 3).T
        matrix = coo_matrix((values, (rows.astype(np.int32), columns.astype(np.int32))), tuple(about["shape"]))
    return biom.Table.from_json({"type": None, "generated_by": None, "date": None} | about, data_pump=matrix.tocsr())


def _lineage(about: Any) -> str:
    stated = {str(key).lower(): value for key, value in (about or {}).items() if value is not None}
    if whole := [stated[key] for key in LINEAGE_COLUMNS if key in stated]:
        return whole[0] if isinstance(whole[0], str) else ";".join(map(str, whole[0]))
    return of_ranks({rank: str(stated[rank]) for rank in RANKS if rank in stated})
