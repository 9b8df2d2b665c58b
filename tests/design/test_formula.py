import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quadrat import QuadratError
from quadrat.design.formula.matrix import build_design
from quadrat.design.formula.syntax import expression_columns, parse_formula
from quadrat.design.formula.variables import offset_values

SITES = pd.DataFrame(
    {"a": list("ppqqrr") * 2, "b": list("uv") * 6, "x": np.arange(12.0) ** 1.5, "Biom 5+": np.cos(np.arange(12))}
)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("~ 1", []),
        ("a + b", ["a", "b"]),
        ("~ a*b + c", ["a", "b", "a:b", "c"]),
        ("~ a*b*c - c:b:a", ["a", "b", "c", "a:b", "a:c", "b:c"]),
        ("~ (a + b + c)^2", ["a", "b", "c", "a:b", "a:c", "b:c"]),
        ("~ a/b", ["a", "a:b"]),
        ("~ b : a + a:b", ["b:a"]),
        ("~ log(x + 1):max.vol + `Biom 5+`", ["log(x + 1):max.vol", "`Biom 5+`"]),
    ],
)
def test_terms_keep_their_order_and_spelling(formula, terms):
    assert [term.name for term in parse_formula(formula).terms] == terms


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("~ __import__('os')", "no function"),
        ("~ x.mean()", "no function"),
        ("~ x[0]", "out of place"),
        ("~ Biom 5+", "backticks"),
        ("y ~ x", "before the ~"),
        ("~ x - 1", "intercept"),
        ("~ 0 + x", "intercept"),
        ("~ 1:x + a", "intercept"),
        ("~ x^2", r"I\(x\^2\)"),
        ("~ x + 1|a", "brackets of its own"),
        ("~ x * (1|a)", "part of an interaction"),
        ("~ (0|a)", "intercept or a slope"),
        ("~ (1|a) + (x|a)", r"\(0 \+ x \| a\)"),
        ("~ ((1|a)|b)", "site/plot"),
        ("~ s(x)", r"ns\(depth"),
        ("~ bs(x, 2)", "from 3 to 20"),
        ("~ x + offset(x)", "model.offset"),
        ("~ X", "Did you mean 'x'"),
        ("~ log(x)", "site '0'"),
        ("~ log(a)", "categories"),
        ("~ x + I(2*x)", "determined by 'x'"),
        ("~ I(x*0)", "same at every site"),
        ("~ factor(x)", "only 12 sites"),
        ("~ " + "(" * 999, "nests"),
        ("~ " + "*".join("abcdefghijklmnopqrstuvwxyz"), "limit"),
    ],
)
def test_mistakes_are_named(formula, cause):
    with pytest.raises(QuadratError, match=cause):
        build_design(formula, SITES)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"abx12+-*/:^(),`~ ", "log(", "poly(", "factor(", "scale("]), max_size=9))
def test_any_text_gives_a_full_rank_design_or_a_clear_error(tokens):
    try:
        matrix = build_design("".join(tokens), SITES).matrix
    except QuadratError:
        return
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1]


def test_factors_are_treatment_coded_from_the_first_category():
    sites = SITES.assign(a=pd.Categorical(SITES.a, ["r", "unused", "p", "q"]))
    design = build_design("~ a*b", sites)
    assert design.columns == ["Intercept", "a[p]", "a[q]", "b[v]", "a[p]:b[v]", "a[q]:b[v]"]
    assert design.matrix[1].tolist() == [1, 1, 0, 1, 1, 0]
    assert build_design("~ a/x", sites).columns[3:] == ["a[r]:x", "a[p]:x", "a[q]:x"]


def test_polynomials_match_r_also_at_new_sites():
    design = build_design("~ poly(x, 2)", pd.DataFrame({"x": [1, 2, 4, 7, 11, 16]}))
    # poly(c(1, 2, 4, 7, 11, 16), 2)[1, ]
    assert design.matrix[0, 1:] == pytest.approx([-0.4516223023, 0.4424976789])
    assert design.at(pd.DataFrame({"x": [7]}))[0] == pytest.approx(design.matrix[3])


def test_new_sites_use_the_fitted_levels_and_scale():
    design = build_design("~ a + scale(x)", SITES)
    assert design.at(SITES.iloc[[5, 2]]) == pytest.approx(design.matrix[[5, 2]])
    with pytest.raises(QuadratError, match="not seen 'z'"):
        design.at(SITES.assign(a="z"))


def test_offsets_follow_the_usual_precedence():
    assert offset_values("-x^2 / 2 + log(4)", SITES) == pytest.approx(-(SITES.x**2) / 2 + np.log(4))
    assert expression_columns("log(`Biom 5+` * x)") == ["Biom 5+", "x"]
