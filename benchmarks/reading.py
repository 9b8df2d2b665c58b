"""Loading a survey, beside a bare `pandas.read_csv` (with its pivot for a long file, and `biom.load_table` for BIOM).

    python benchmarks/reading.py [--million]

Each reader runs in a process of its own on one thread, and is timed after its imports. `--million` adds the
survey stage, with its writing, on 1,000,000 x 500 presences.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import biom
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from harness import print_table, time_and_memory
from pyarrow import csv
from scipy import sparse

TIMED = """
import sys, time, pandas as pd
{imports}
path = sys.argv[1]
times = []
for _ in range({repeats}):
    start = time.process_time()
    {work}
    times.append(time.process_time() - start)
open(path + ".seconds", "w").write(str(min(times)))
"""
OURS = "from quadrat import read_survey", "read_survey(path)"
BARE = "", "pd.read_csv(path)"
PIVOT = "", "pd.read_csv(path).pivot_table('count', 'site', 'species', aggfunc='sum', fill_value=0)"
FILTERED = "from quadrat import read_survey", "read_survey(path, min_sites=100)"
BIOM = "import biom", "biom.load_table(path)"
STAGE = (
    "from pathlib import Path; from quadrat.stages import survey; from quadrat.stages.job import Job",
    "survey.run(Job('survey', Path(path).parent / 'results', {'survey': {'path': path}}, seed=1, threads=1))",
)


def write(path: Path, columns: dict[str, object]) -> None:
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def wide(path: Path, sites: int, species: int, values: str = "counts") -> None:
    random = np.random.default_rng(1)

    def column() -> object:
        if values == "presences":
            return (random.random(sites) < random.uniform(0.01, 0.2)).astype(np.int8)
        if values == "unrounded measurements":
            return random.lognormal(size=sites)
        counts = random.negative_binomial(0.4, random.uniform(0.02, 0.5), sites)
        return counts if values == "counts" else counts * random.lognormal(size=sites)

    write(path, {"site": [f"s{n}" for n in range(sites)]} | {f"sp{n}": column() for n in range(species)})


def long(path: Path, records: int) -> None:
    """A quarter of the cells of a table of 200 species, in random order."""
    random = np.random.default_rng(1)
    site, species = np.divmod(random.permutation(4 * records)[:records], 200)
    labels = {"site": "s" + pd.Series(site).astype(str), "species": "Genus species" + pd.Series(species).astype(str)}
    write(path, {**labels, "count": random.geometric(0.1, records)})


def amplicons(path: Path, form: str) -> None:
    """2,000 samples by 50,000 features, most of them rare, with 3% of the cells filled."""
    random = np.random.default_rng(1)
    rows = [random.choice(2000, size, replace=False) for size in (2000 * random.beta(0.2, 6.4, 50_000)).astype(int) + 1]
    starts = np.cumsum([0, *map(len, rows)])
    reads = sparse.csr_matrix((random.geometric(0.01, starts[-1]), np.concatenate(rows), starts), (50_000, 2000))
    about = [{"taxonomy": ["k__Bacteria", f"f__F{n % 90}", f"g__G{n % 900}"]} for n in range(50_000)]
    table = biom.Table(reads, [f"{n:032x}" for n in range(50_000)], [f"s{n}" for n in range(2000)], about)
    if form == "JSON":
        path.write_text(table.to_json("benchmark"))
    else:
        with h5py.File(path, "w") as file:
            table.to_hdf5(file, "benchmark")


def measure(path: Path, reader: tuple[str, str], repeats: int = 2) -> tuple[float, float]:
    script = TIMED.format(imports=reader[0], work=reader[1], repeats=repeats)
    _, megabytes = time_and_memory([sys.executable, "-c", script, path])
    return float(Path(f"{path}.seconds").read_text()), megabytes


def rows(path: Path, million: bool) -> Iterator[dict[str, object]]:
    def compared(name: str, ours: tuple[str, str], peer: tuple[str, str], repeats: int = 2) -> dict[str, object]:
        (seconds, megabytes), (bare, _) = measure(path, ours, repeats), measure(path, peer, repeats)
        return {"File": name, "Quadrat, s": seconds, "Peer, s": bare, "Ratio": seconds / bare, "Peak, MB": megabytes}

    for sites, species, values in [
        (10_000, 200, "counts"),
        (100_000, 200, "counts"),
        (100_000, 200, "unrounded biomass"),
        (30_000, 200, "unrounded measurements"),
        (200, 20_000, "counts"),
    ]:
        wide(path, sites, species, values)
        yield compared(f"Wide, {sites:,} x {species:,} {values}", OURS, BARE)
    for records in (500_000, 5_000_000):
        long(path, records)
        yield compared(f"Long, {records:,} records", OURS, PIVOT)
    for form in ("HDF5", "JSON"):
        amplicons(path, form)
        yield compared(f"BIOM as {form}, 2,000 x 50,000, `min_sites: 100`", FILTERED, BIOM, repeats=1)
    if million:
        wide(path, 1_000_000, 500, "presences")
        yield compared("Survey stage, 1,000,000 x 500 presences", STAGE, BARE, repeats=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", action="store_true")
    with tempfile.TemporaryDirectory() as folder:
        print_table(rows(Path(folder, "survey.csv"), parser.parse_args().million))
