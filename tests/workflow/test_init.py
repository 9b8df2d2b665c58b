"""`quadrat init`: what it guesses, and that no guess runs until it is confirmed."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from projects import checked, confirm

from quadrat import QuadratError
from quadrat.config.document import Document
from quadrat.design.formula.syntax import parse_formula
from quadrat.launcher.cli import command
from quadrat.launcher.commands.init import init
from quadrat.pipeline.checks import checked_config, load_config

CONFIG = Path("config.yaml")
ROWS = np.arange(120)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(seed):
    return np.random.default_rng(seed).random(len(ROWS)).round(3)


def species(alike=ROWS):
    """Counts, which are alike in the rows that share a value of `alike`."""
    random = np.random.default_rng(1)
    means = np.exp(1 + random.normal(size=(len(ROWS), 8)))[alike]
    return pd.DataFrame(random.poisson(means)).add_prefix("sp")


def start(counts=None, **covariates):
    """Run `init` on two tables, or on one if there are no covariates."""
    counts = species() if counts is None else counts
    if not covariates:
        counts.to_csv("survey.csv", index=False)
        return init(Path("survey.csv"), None, CONFIG)
    labels = pd.Index([f"s{row}" for row in ROWS], name="sample")
    counts.set_axis(labels).to_csv("survey.csv")
    pd.DataFrame(covariates).set_axis(labels).to_csv("sites.csv")
    return init(Path("survey.csv"), Path("sites.csv"), CONFIG)


def guesses(*tables, **covariates):
    """The marked settings. Once confirmed, they pass the check."""
    start(*tables, **covariates)
    sections = yaml.safe_load(CONFIG.read_text())["analyses"]["survey"]
    confirm(CONFIG)
    assert "120 sites" in checked(CONFIG)
    return {key[:-1]: value for own in sections.values() for key, value in own.items() if key.endswith("?")}


def columns(found):
    return parse_formula(found["formula"]).columns


def test_nothing_runs_until_each_marked_line_is_confirmed(capsys):
    said = start(plot=ROWS // 6, grazed=np.repeat(["no", "yes"], 60))
    lines = [number for number, line in enumerate(CONFIG.read_text().splitlines(), 1) if re.match(r" +\w+\?:", line)]
    keys = ["sites.factors", "sampling.blocks", "model.formula"]
    assert all(key in said for key in keys)
    for word in ("run", "check"):
        assert command([word]) == 1
        shown = capsys.readouterr()
        assert shown.err.splitlines()[1:-1] == [
            f"  config.yaml, line {n}: {k}?" for n, k in zip(lines, keys, strict=True)
        ]
    assert "grazed  20 replicates: each plot as a whole" in shown.out
    assert not Path("results").exists()

    CONFIG.write_text(CONFIG.read_text().replace("blocks?: plot", "blocks: none").replace("factors?", "factors"))
    with pytest.raises(QuadratError, match=r"confirmed:\n.*model.formula\?\nRead"):
        load_config(CONFIG)
    confirm(CONFIG)
    assert command(["check"]) == 0
    assert "120 replicates" in capsys.readouterr().out


def test_the_marks_survive_a_program_that_loads_the_config():
    start(depth=noise(1))
    with pytest.raises(QuadratError, match=r"model.formula\?"):
        checked_config(Document(Path("the module's config"), yaml.safe_load(CONFIG.read_text()), {}))


def test_a_fault_in_a_guess_is_named_with_its_line_and_the_other_marks():
    start(depth=noise(1))
    CONFIG.write_text(CONFIG.read_text().replace('"~ depth"', '"~ depth +"'))
    with pytest.raises(QuadratError, match=r"(?s)^config.yaml, (line \d+): Cannot read.*\1: model.formula\?"):
        checked(CONFIG)


def test_earlier_comments_and_the_users_own_question_marks_stop_nothing():
    start(**{"Grazed?": np.repeat(["no", "yes"], 60)})
    assert 'formula?: "~ `Grazed?`"' in CONFIG.read_text()
    CONFIG.write_text(
        "analyses:\n  why?:\n    survey: {path: survey.csv, codes: {'?': missing}}\n"
        "    sites:\n      path: sites.csv\n      # CHECK: a guess\n      reference: {'Grazed?': yes}\n"
    )
    assert "levels: yes (60), no (60)" in checked(CONFIG)


def test_a_table_that_leaves_nothing_open_has_no_question():
    assert guesses(species()) == {}


def test_a_repeated_site_is_a_block_although_its_residuals_are_not_alike():
    table = species().assign(Treatment=np.repeat(["a", "b"], 60), Site=[f"{row // 12}a" for row in ROWS])
    found = guesses(table[["Treatment", "Site", *species()]])
    assert (found["repeated"], found["blocks"], found["formula"]) == ("separate", "Site", "~ Treatment")


def test_a_site_that_seldom_repeats_is_a_block_too():
    assert guesses(site=[f"place {row % 110}" for row in ROWS], depth=noise(1))["blocks"] == "site"


def test_one_species_beside_a_treatment_is_not_taken_for_records():
    found = guesses(pd.DataFrame({"site": ROWS, "treatment": np.resize(["a", "b"], 120), "Aus bus": species().sp0}))
    assert found["formula"] == "~ treatment" and "Species: 'Aus bus';" in checked(CONFIG)


@pytest.mark.parametrize("name", ["subject", "Proband", "host_subject_id", "pid"])
@pytest.mark.parametrize("subjects", [101 + ROWS // 4, 101 + ROWS % 30], ids=["together", "by visit"])
def test_subject_numbers_are_blocks_and_no_slope(name, subjects):
    found = guesses(**{name: subjects}, depth=noise(1))
    assert (found["blocks"], found["factors"], found["formula"]) == (name, [name], "~ depth")


def test_identifiers_and_numbers_of_no_known_kind_are_no_slopes():
    shuffled = np.random.default_rng(1).permutation(ROWS)
    assert guesses(SEQN=9000 + ROWS, fid=shuffled, barcode=7 * shuffled, depth=noise(1)) == {"formula": "~ depth"}


def test_nested_units_come_from_the_outermost_in():
    found = guesses(quadrat=ROWS // 2, plot=ROWS // 10 % 3, site=ROWS // 30, year=2020 + ROWS % 2)
    assert found["blocks"][-2:] == ["plot", "quadrat"] and found["formula"] == "~ year"


def test_the_numbers_of_replicates_are_no_blocks():
    assert guesses(treatment=np.repeat(list("abcdefghijklmno"), 8), replicate=1 + ROWS % 8)["blocks"] is None


@pytest.mark.parametrize(("name", "levels"), [("treatment", 15), ("Vegetation", 15), ("Vegetation", 24), ("lake", 3)])
def test_what_the_study_compares_is_no_block(name, levels):
    kind = ROWS % levels
    others = {} if name == "lake" else {"depth": noise(1)}
    found = guesses(species(kind), **{name: [f"kind {chr(97 + own)}" for own in kind]}, **others)
    assert found.get("blocks") is None
    assert (name in columns(found)) == (levels < 24)


def test_a_term_is_no_block_although_each_subject_responds_to_it_in_its_own_way():
    found = guesses(species(ROWS % 8), organ=np.resize(list("abcd"), 120), subject=np.repeat(["p", "q"] * 15, 4))
    assert (found["formula"], found["blocks"]) == ("~ organ", "subject")


def test_columns_with_gaps_are_left_to_the_guard():
    gap = np.where(ROWS < 2, np.nan, 1)
    assert guesses(species(ROWS // 10), plot=ROWS // 10 * gap, depth=noise(1))["blocks"] is None
    CONFIG.unlink()
    assert "coordinates" not in guesses(species(ROWS // 10), east=ROWS * gap, north=noise(2), depth=noise(1))


def test_few_whole_numbers_may_be_categories_and_measurements_are_not():
    found = guesses(
        region=1 + ROWS % 5, smokes=np.where(ROWS < 3, 9, 1 + ROWS % 2), NO3=noise(1).round(1), snow=ROWS % 7 * 10
    )
    assert found["factors"] == ["region", "smokes"] and "blocks" not in found
    assert found["codes"] == {"smokes": {"9": "missing"}}


def test_long_settings_are_folded():
    names = [f"answer, part {letter}" for letter in "abcdefghijklmnop"]
    found = guesses(**dict.fromkeys(names, np.where(ROWS < 3, 9, 1 + ROWS % 4)))
    assert found["factors"] == list(found["codes"]) == names
    assert max(map(len, CONFIG.read_text().splitlines())) < 120


@pytest.mark.parametrize(
    "names", [("WTINT2YR", "SDMVSTRA", "SDMVPSU"), ("weight", "stratum", "psu"), ("_LLCPWT", "_STSTR", "_PSU")]
)
def test_weights_strata_and_primary_units_are_the_sampling(names):
    design = dict(zip(names, [500 + 9000 * noise(2), 130 + ROWS // 12, 1 + ROWS % 2], strict=True))
    found = guesses(WTMEC2YR=noise(3) * (ROWS > 5), **design, age=20 + ROWS % 47)
    assert (found["weights"], found["strata"], found["blocks"], found["formula"]) == (*names, "~ age")


def test_a_weight_that_may_be_a_bodys_is_only_asked_about():
    found = guesses(weight=60 + 30 * noise(2), stratum_height=noise(3), depth=noise(1))
    assert found["weights"] is None and "weight" not in columns(found) and "strata" not in found


def test_gender_and_weights_are_no_items():
    random = np.random.default_rng(1)
    items = pd.DataFrame(random.integers(1, 7, (120, 10))).add_prefix("A")
    found = guesses(items.assign(gender=1 + ROWS % 2, education=1 + ROWS % 5, pweight=1 + ROWS % 3))
    assert "10 species" in checked(CONFIG)
    assert found["factors"] == ["gender", "education"] and "codes" not in found
    assert (found["family"], found["weights"], columns(found)[0]) == ("ordinal", "pweight", "gender")


def test_shares_are_relative_and_presences_are_not():
    assert guesses((species() + 1).div((species() + 1).sum(axis=1), axis=0).round(4))["relative"] is True
    CONFIG.unlink()
    assert "relative" not in guesses(pd.DataFrame(np.eye(8, dtype=int)[ROWS % 8]).add_prefix("sp"))


def test_names_stay_text_in_comments_and_values():
    odd = "a: [b]\u2028    skip?: #z"
    found = guesses(**{odd: 1 + ROWS % 4})
    assert [" ".join(name.split()) for name in found["factors"]] == ["a: [b] skip?: #z"]
    assert load_config(CONFIG).analyses["survey"].skip == []


def test_a_config_in_another_folder_finds_its_table_and_is_never_overwritten():
    species().to_csv("all in one.csv", index=False)
    Path("project").mkdir()
    init(Path("all in one.csv"), None, config := "project" / CONFIG)
    text = config.read_text()
    assert "120 sites and 8 species" in checked(config)
    with pytest.raises(QuadratError, match="exists already"):
        init(Path("all in one.csv"), None, config)
    assert config.read_text() == text


def test_the_sheets_of_a_workbook_are_found():
    counts = species().set_axis(pd.Index([f"s{row}" for row in ROWS], name="site"))
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"code": counts.columns, "name": list("abcdefgh")}).to_excel(book, sheet_name="names", index=False)
        pd.DataFrame(np.eye(8), counts.columns, list("klmnopqr")).to_excel(book, sheet_name="sizes")
        pd.DataFrame({"depth": noise(1)}, counts.index).to_excel(book, sheet_name="plots")
        counts.to_excel(book, sheet_name="cover")
    init(Path("book.xlsx"), None, CONFIG)
    assert CONFIG.read_text().count("sheet?:") == 3
    confirm(CONFIG)
    analysis = load_config(CONFIG).analyses["book"]
    assert (analysis.survey.sheet, analysis.sites.sheet, analysis.traits.sheet) == ("cover", "plots", "sizes")


def test_networks_of_thousands_of_species_at_few_sites_are_held_back():
    start(pd.DataFrame(np.random.default_rng(1).poisson(0.5, (32, 2001))).add_prefix("OTU"))
    confirm(CONFIG)
    assert load_config(CONFIG).analyses["survey"].skip == ["networks"]


def test_a_taxonomy_is_passed_on():
    species().to_csv("survey.csv", index=False)
    lineages = {"Feature ID": species().columns, "Taxon": "k__Bacteria; p__Firmicutes; g__Bacillus"}
    pd.DataFrame(lineages).to_csv("taxa.tsv", sep="\t", index=False)
    assert command(["init", "survey.csv", "--taxonomy", "taxa.tsv"]) == 0
    confirm(CONFIG)
    assert load_config(CONFIG).analyses["survey"].survey.taxonomy == "taxa.tsv"


def test_reads_are_shown_as_relative_and_never_taken_for_ratings():
    ratings = pd.DataFrame(np.random.default_rng(1).integers(0, 6, (len(ROWS), 8)))
    assert "family" in guesses(ratings.add_prefix("sp"), pH=noise(1))
    CONFIG.unlink()
    assert "family" not in guesses(ratings.add_prefix("ASV"), pH=noise(1))
    assert "Sampling: relative, so only each site's shares count." in checked(CONFIG)
