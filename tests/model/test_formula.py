import builtins

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxdoe.model.formula import parse_formula

NAMES = ["a", "b", "c", "flow (l/h)", "Sepal.Length", "yield"]


def terms(formula):
    return [":".join(map(str, term)) for term in parse_formula(formula, NAMES)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a + b + a:b + a^2 + log(c)", ["", "a", "b", "a:b", "a:a", "log(c)"]),
        ("a^2 + a**2 + I(a**2) + I(a^2) + I(a*a) + (a)^2", ["", "a:a"]),
        ("(a + b)^2", ["", "a", "b", "a:b"]),
        ("(a + b + c)**2 - b:a", ["", "a", "b", "c", "a:c", "b:c"]),
        ("b:a + c + a", ["", "b:a", "c", "a"]),
        ("a*b:c", ["", "a", "b:c", "a:b:c"]),
        ("a^2:b + log(c)^2", ["", "a:a:b", "log(c):log(c)"]),
        ("a - 1", ["a"]),
        ("0 + a", ["a"]),
        ("-1 + a", ["a"]),
        ("~ a + 1", ["", "a"]),
        ("yield ~ . - `flow (l/h)` - c", ["", "a", "b", "Sepal.Length"]),
        ("sqrt(`flow (l/h)`) + yield", ["", "sqrt(flow (l/h))", "yield"]),
        ("I(1/(a + 1e-3)) + I(a^-0.5)", ["", "1/(a + 0.001)", "a^(-0.5)"]),
        ("log (a)", ["", "log(a)"]),
    ],
)
def test_terms(formula, expected):
    assert terms(formula) == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + yeild", "no column 'yeild'. Did you mean 'yield'"),
        ("log(zz)", "no column 'zz'"),
        ("a + poly(a, 2)", "no function 'poly'"),
        ("a^0.5", r"I\(a\^0.5\)"),
        ("a / b", r"I\(a / b\)"),
        ("2*a", r"I\(2\*a\)"),
        ("(a + b", "brackets"),
        ("a[b)", "brackets"),
        pytest.param("a + " * 5001, "longer than 20,000", id="long"),
        pytest.param(f"({'*'.join(f'log(a+{k})' for k in range(10))})^20", "steps", id="slow"),
        ("", "has no term"),
        ("I(" * 80 + "a" + ")" * 80, "nested"),
        ("*".join(f"log(a + {k})" for k in range(40)), "more than 2,000 terms"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(ValueError, match=message):
        terms(formula)


@pytest.mark.parametrize(
    "text", ["tripwire()", "{tripwire()}", "I(tripwire(a))", "I(a.tripwire())"]
)
def test_a_formula_is_never_run(text, monkeypatch):
    calls = []
    monkeypatch.setattr(builtins, "tripwire", lambda *_: calls.append(1), raising=False)
    with pytest.raises(ValueError, match="Cannot read the formula"):
        terms(f"a + {text}")
    assert not calls


PIECES = [*"ab012.()+-*:^/~|`'{}[], ", "**", "I(", "log(", "%in%", "1e999"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_text_gives_terms_or_a_plain_error(text):
    try:
        outcome = bool(parse_formula(text, NAMES))
    except ValueError as error:
        outcome = str(error).startswith("Cannot read the formula")
    assert outcome
