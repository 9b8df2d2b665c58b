"""The report: its content, and its behaviour in headless Chromium."""

import json
import shutil
import xml.etree.ElementTree as ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from projects import ODD_NAME, ODD_SPECIES, Project
from selenium import webdriver
from selenium.webdriver.common.by import By

from quadrat.presentation.report import networks, tables


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1200,900"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


@pytest.fixture
def page(browser, finished, tmp_path):
    """The report, away from the files beside it."""
    browser.get_log("performance")
    browser.get(shutil.copy(finished.results / ODD_NAME / "report.html", tmp_path / "alone.html").as_uri())
    yield browser
    assert browser.get_log("browser") == []


def find(within, selector):
    return within.find_elements(By.CSS_SELECTOR, selector)


def column(table, name):
    position = [heading.get_attribute("textContent") for heading in find(table, "th")].index(name)
    return [cell.text for cell in find(table, f"tbody td:nth-child({position + 1})")]


def test_the_page_stands_alone_and_opens_with_the_findings(page, finished):
    events = (json.loads(entry["message"])["message"] for entry in page.get_log("performance"))
    asked = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in asked if not url.startswith("data:")] == [page.current_url]
    assert all(image.get_property("naturalWidth") for image in find(page, "img"))
    assert find(page, "h1")[0].text == ODD_NAME
    sections = [section.get_attribute("id") for section in find(page, "section")]
    assert sections[:5] == ["findings", "survey", "fit", "diagnostics", "test"]
    assert sections[-4:] == ["network", "limits", "methods", "provenance"]
    finding = json.loads((finished.results / ODD_NAME / "test/summary.json").read_text())["findings"][0]
    assert finding in find(page, "#findings")[0].text
    assert "99 " in find(page, "#methods")[0].text


def test_tables_sort_filter_and_unfold(page, finished):
    pairs = pd.read_csv(finished.results / ODD_NAME / "correlation/pairs.csv")
    (table,) = find(page, '[data-file="correlation/pairs.csv"]')
    assert len(column(table, "estimate")) == 12
    find(table, ".more")[0].click()
    for ascending in (True, False):
        find(table, "th")[2].click()
        expected = pairs["estimate"].sort_values(ascending=ascending)
        assert list(map(float, column(table, "estimate"))) == pytest.approx(expected.tolist(), rel=5e-3)
    find(table, "input")[0].send_keys("=1+1")
    rows = [row.text for row in find(table, "tbody tr")]
    assert len(rows) == len(ODD_SPECIES) - 1 and all("=1+1" in row for row in rows)


def test_nodes_and_edges_show_their_values_on_hover(page, finished):
    graph = nx.read_graphml(finished.results / ODD_NAME / "network/correlation.graphml")
    graph = nx.relabel_nodes(graph, dict(graph.nodes(data="label")))
    drawing, tip = find(page, ".network")[0], find(page, "#tip")[0]
    assert len(find(drawing, "line")) == graph.number_of_edges() > 0
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", drawing)

    def hover(mark):
        webdriver.ActionChains(page, duration=0).move_to_element(mark).perform()
        return tip.text.splitlines()

    for circle, name in zip(find(drawing, "circle"), ODD_SPECIES, strict=True):
        lines = hover(circle)
        assert lines[0] == name and f"degree {graph.degree[name]}" in lines
        assert len(find(drawing, "line.near")) == graph.degree[name]
    pair, estimate, *_ = hover(find(drawing, "line")[-1])
    assert float(estimate.split()[1]) == pytest.approx(graph.edges[pair.split(" \u2013 ")]["estimate"], rel=5e-3)
    assert hover(find(page, ".network figcaption")[0]) == []


def test_names_stay_text_in_the_page_the_figures_and_the_tables(page, finished):
    assert len(find(page, "script")) == 1
    assert column(find(page, '[data-file="survey/counts.csv"]')[0], "species") == ODD_SPECIES
    folder = finished.results / ODD_NAME
    assert set(ODD_SPECIES) <= set(ElementTree.parse(folder / "fit/coefficients.svg").getroot().itertext())
    for table in folder.glob("*/*.csv"):
        cells = pd.read_csv(table, header=None, dtype=str).stack().dropna()
        assert not cells.str.match("[=+@]").any(), table


def test_the_index_leads_to_each_report(browser, finished):
    for position, name in enumerate([ODD_NAME, "other"]):
        browser.get((finished.results / "index.html").as_uri())
        find(browser, "h2 a")[position].click()
        assert find(browser, "h1")[0].text == name


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.05, "0.0500"),
        (0.0001, "0.0001"),
        (3e-9, "3e-09"),
        (-12.345, "-12.3"),
        (99.99, "100"),
        (9999, "9999"),
        (-0.0, "0"),
    ],
)
def test_numbers_keep_three_digits(value, text):
    assert tables.number(value) == text


def test_a_thousand_species_keep_the_selected_and_strongest_pairs():
    random = np.random.default_rng(1)
    names = np.array([f"species {number}" for number in range(1000)])
    source, target = random.integers(1000, size=(2, 20_000))
    pairs = pd.DataFrame({"source": names[source], "target": names[target], "estimate": random.uniform(-1, 1, 20_000)})
    pairs = pairs.assign(lower=np.nan, upper=np.nan, selected=np.arange(20_000) % 10 == 0)
    table = tables.shown(pairs, "", "")
    assert (len(table.rows), table.total) == (tables.MOST_ROWS, 20_000)
    assert [row[-1] for row in table.rows] == ["yes"] * 2000 + ["no"] * (tables.MOST_ROWS - 2000)

    nodes = pd.DataFrame(random.random((1000, 7)), columns=["x", "y", *networks.NODE_VALUES]).assign(species=names)
    drawing = networks.drawing("", nodes, pairs)
    assert (len(drawing.nodes), len(drawing.edges), drawing.total) == (1000, networks.MOST_EDGES, 2000)
    strongest = pairs[pairs["selected"]].sort_values("estimate", key=abs).iloc[-1]
    assert drawing.edges[-1].tip.startswith(f"{strongest.source} \u2013 {strongest.target}\n")


def test_with_blocks_the_report_says_what_ignores_them(project):
    report, caution = project.results / ODD_NAME / "report.html", "The sites are not independent"
    assert caution not in report.read_text()
    project.set(ODD_NAME, "test", series="water")
    project.set(ODD_NAME, "joint", max_draws=100)
    project.run()
    assert f"{caution}, but the joint model" in report.read_text() and report.read_text().count(caution) <= 2
    assert "serial correlation (water)" in (project.results / ODD_NAME / "correlation/summary.json").read_text()


def test_groups_reach_the_report_and_their_graph(tmp_path):
    project = Project.create(
        tmp_path,
        {
            "a": {
                "survey": "counts.csv",
                "sites": "sites.csv",
                "skip": "models",
                "groups": {"by": "side", "resamples": 99},
            }
        },
    )
    sites = pd.read_csv(tmp_path / "sites.csv")
    sites.assign(side=np.where(sites["depth"] > 0, "<b>deep", "=shallow")).to_csv(tmp_path / "sites.csv", index=False)
    project.run()
    page = (project.results / "a/report.html").read_text()
    assert "networks differ by side" in page and "<b>deep" not in page
    assert pd.read_csv(project.results / "a/groups/pairs.csv")["second"][0] == "'=shallow"
    assert b"<graphml" in (project.results / "a/groups/difference.graphml").read_bytes()


def test_the_correlogram_is_shown_only_when_it_has_rows(finished):
    tables = list(finished.results.glob("*/diagnostics/correlogram.csv"))
    assert tables
    for table in tables:
        shown = "diagnostics/correlogram.svg" in (table.parent.parent / "report.html").read_text()
        assert shown == (len(pd.read_csv(table)) > 0)
