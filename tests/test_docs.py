"""The README and the docs say what the product does."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe
from jaxdoe.cli import main
from jaxdoe.cli.app import app
from jaxdoe.designs.summary import Summarised

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: page.read_text("utf-8") for name, page in PAGES.items()}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXTS[name], re.MULTILINE | re.DOTALL)


def commands(name):
    lines = "".join(blocks(name, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jaxdoe ")]


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_python_examples_print_what_they_show(name):
    assert all(block.startswith(">>> ") for block in blocks(name, "python"))
    text = re.sub(r"^```.*$", "", TEXTS[name], flags=re.MULTILINE)
    examples = doctest.DocTestParser().get_doctest(text, {}, name, str(PAGES[name]), 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


@pytest.mark.parametrize("name", [name for name in PAGES if commands(name)])
def test_commands_have_the_options_that_examples_give(name):
    for words in commands(name):
        command, *_ = app.parse_args(words, exit_on_error=False)
        assert command.__name__ == words[0].replace("-", "_")


@pytest.mark.parametrize("name", ["README.md", "campaign.md"])
def test_shell_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"XDG_CACHE_HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for file in ("samples.xlsx", "old.xlsx"):
        table = pd.DataFrame(random.uniform(10, 60, (60, 3)), columns=["heat", "minutes", "yield"])
        table = table.assign(metal=["Pd", "Pt"] * 30, sample_id=[f"{k:03}" for k in range(60)])
        table.to_excel(file, index=False)
    names = ["x_001", "x_002", "fat", "water", "protein"]
    pd.DataFrame(random.random((60, 5)), columns=names).to_csv("spectra.csv", index=False)
    assert {main(words) for words in commands(name)} == {0}


def test_links_lead_to_files_and_headings():
    broken = []
    for name, page in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[name]):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", TEXTS.get(target.name, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            if not target.exists() or anchor not in ["", *anchors]:
                broken.append((name, path, anchor))
    assert not broken


@pytest.mark.parametrize("name", doe.__all__)
def test_the_reference_has_every_argument_and_default(name):
    public = getattr(doe, name)
    if isinstance(public, type) and issubclass(public, Summarised):
        assert f"\n| `{name}` |" in TEXTS["api.md"]
        return
    written = re.search(rf"^\| `{name}\((.*?)\)`", TEXTS["api.md"], re.MULTILINE)[1]
    shown = dict(
        part.lstrip("*").partition("=")[::2] for part in written.split(", ") if part != "*"
    )
    parameters = inspect.signature(public).parameters
    assert list(shown) == list(parameters)
    for key, text in shown.items():
        default = parameters[key].default
        assert text.replace('"', "'") in ("", getattr(default, "__name__", repr(default)))
