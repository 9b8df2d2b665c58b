"""Runs the code blocks of the README and the manual, each page in a folder that holds the example."""

import re
import shlex
from pathlib import Path

import pytest
from projects import ODD_NAME, QUADRAT, ROOT, Project, confirm

from quadrat.config.document import Document, read_document
from quadrat.launcher.commands.example import copy_example
from quadrat.pipeline.checks import checked_config

BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def check_settings(text):
    """A whole config, or the keys of one analysis."""
    (path := Path("block.yaml")).write_text(text)
    content = read_document(path).content
    if "analyses" not in content:
        content = {"analyses": {"a": {"survey": "mites.csv"} | content}}
    checked_config(Document(path, content, {}))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    if not re.search(r"^quadrat init --example( *#.*)?$", text, re.MULTILINE):
        copy_example("mites", Path("config.yaml"))
    names = {}
    for skipped, language, file, block in BLOCK.findall(text):
        if skipped:
            continue
        if file:
            Path(file).write_text(block)
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "yaml":
            check_settings(block)
        elif language == "sh":
            for line in re.findall(r"^quadrat (.*)", block, re.MULTILINE):
                assert Project(tmp_path).run(*shlex.split(line, comments=True), command=QUADRAT).out
                for config in tmp_path.glob("*.yaml"):
                    confirm(config)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", BLOCK.sub("", page.read_text())):
        assert (page.parent / target).exists(), target


def test_the_manual_names_the_columns_that_are_written(finished):
    rows = re.findall(r"^\| (`\w+/.*?) \| .*? \| (.*) \|$", (ROOT / "docs/results.md").read_text(), re.MULTILINE)
    documented = {
        file: re.findall(r"`(\w+)`", columns) for files, columns in rows for file in re.findall("`(.*?)`", files)
    }
    tables = list((finished.results / ODD_NAME).glob("*/*.csv"))
    assert tables
    for table in tables:
        header = table.read_text().partition("\n")[0].split(",")
        assert set(documented[f"{table.parent.name}/{table.name}"]) <= set(header), table
