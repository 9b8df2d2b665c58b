"""Random effects and a table of trials, from the config to the report."""

import numpy as np
import pandas as pd
import pytest
from projects import Project, analysis, checked, survey

import quadrat
from quadrat import QuadratError


def test_the_workflow_gives_the_librarys_numbers_and_the_networks_know_the_groups(tmp_path):
    formula = "~ water + (1 | Plot)"
    project = Project.create(tmp_path, {"a": analysis(model={"formula": formula, "trials": {"path": "sown.csv"}})})
    counts, sites, _ = survey(species=list("abcdef"))
    sites["Plot"], trials = np.arange(60) // 5, counts + np.random.default_rng(0).integers(1, 9, counts.shape)
    counts.to_csv(tmp_path / "counts.csv")
    sites.rename(columns=str.lower).to_csv(tmp_path / "sites.csv")
    trials.iloc[1:].to_csv(tmp_path / "sown.csv")
    with pytest.raises(QuadratError, match="s0"):
        checked(project.config)
    trials.iloc[::-1, ::-1].to_csv(tmp_path / "sown.csv")
    project.run()

    folder, model = project.results / "a", quadrat.fit(counts, sites, formula, trials=trials)
    for file, column, table in (
        ("fit/variances", "sd", model.variances),
        ("effects/contrasts", "upper", quadrat.effects(model).contrasts),
        ("test/species", "ratio", quadrat.effects(model).contrasts),
    ):
        assert pd.read_csv(folder / f"{file}.csv")[column].tolist() == pytest.approx(table[column].tolist())
    assert "blocks (Plot)" in (folder / "correlation/summary.json").read_text()
    assert "How large are the effects?" in (folder / "report.html").read_text()
