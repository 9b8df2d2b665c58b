"""What import-linter's contract leaves open: where the library may reach up, and what parsing the rules costs."""

import ast
import subprocess
import sys

from projects import ROOT

PACKAGE = ROOT / "python/quadrat"
LIBRARY = ("base", "config", "reading", "design", "families", "models", "inference", "association", "networks")


def imported(node, within=()):
    """Each name that is imported when the code runs, with the classes and functions around the statement."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        yield from ((prefix + alias.name, within) for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        around = (*within, node) if isinstance(node, ast.ClassDef | ast.FunctionDef) else within
        for child in ast.iter_child_nodes(node):
            yield from imported(child, around)


def imports_of(*packages):
    for path in (path for package in packages for path in (PACKAGE / package).rglob("*.py")):
        for name, within in imported(ast.parse(path.read_text())):
            yield str(path.relative_to(PACKAGE)), name, within


def test_only_summary_and_plot_reach_up_to_presentation():
    def allowed(within):
        method = len(within) == 2 and isinstance(within[0], ast.ClassDef)
        return method and (within[1].name == "summary" or within[1].name.startswith("plot"))

    upward = [found for found in imports_of(*LIBRARY) if found[1].startswith("quadrat.presentation")]
    assert upward
    assert [(file, name) for file, name, within in upward if not allowed(within)] == []


def test_the_library_does_not_go_round_by_the_top_level():
    packages = {f"quadrat.{name}" for name in (*LIBRARY, "_core")}
    for file, name, _ in imports_of(*LIBRARY):
        assert name.split(".")[0] != "quadrat" or name.count(".") > 1 or name in packages, file


def test_one_module_imports_snakemake():
    assert {file for file, name, _ in imports_of(".") if name.startswith("snakemake")} == {"launcher/engine.py"}


def test_a_formats_library_waits_for_a_file_that_needs_it():
    slow = {"biom", "chardet", "dwca", "h5py", "puremagic", "pyreadstat", "rdata"}
    assert [name for _, name, within in imports_of("reading") if name.split(".")[0] in slow and not within] == []


def test_a_plan_needs_no_numerical_library():
    modules = "sys, quadrat.pipeline.checks, quadrat.pipeline.plan, quadrat.pipeline.resources"
    program = f"import {modules}; print({{'numpy', 'pandas', 'matplotlib'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
