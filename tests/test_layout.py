"""The package keeps the shape that docs/architecture.md describes."""

import ast
import inspect
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import jaxdoe as doe

ROOT = Path(doe.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(path.read_text("utf-8"))
    for path in ROOT.rglob("*.py")
}


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def test_no_import_is_part_of_a_cycle_even_if_only_for_types():
    def imported(node):
        names = [f"{node.module}.{alias.name}" for alias in node.names]
        return [name if name in TREES else node.module for name in names]

    graph = {
        module: {name for node in nodes(tree, ast.ImportFrom) for name in imported(node)}
        for module, tree in TREES.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(TREES)


def test_no_folder_has_more_than_twenty_modules():
    folders = Counter(path.parent for path in ROOT.rglob("*.py") if path.stem != "__init__")
    assert max(folders.values()) <= 20


def test_no_class_name_is_used_twice():
    names = Counter(node.name for tree in TREES.values() for node in nodes(tree, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_kernels_are_compiled_in_one_place():
    users = {
        module
        for module, tree in TREES.items()
        if any(node.attr == "jit" for node in nodes(tree, ast.Attribute))
    }
    assert {module.split(".")[1] for module in users} == {"runtime"}


@pytest.mark.parametrize("name", doe.__all__)
def test_public_arguments_have_real_types(name):
    public = getattr(doe, name)
    methods = vars(public).items() if isinstance(public, type) else [("", public)]
    vague = [
        (label, argument)
        for label, method in methods
        if inspect.isfunction(method) and not label.startswith("_")
        for argument, kind in method.__annotations__.items()
        if re.fullmatch(r"(typing\.)?Any", str(kind))
    ]
    assert vague == []
