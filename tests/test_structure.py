"""The packages import in one order, and the lazy names are the typed ones."""

import ast
import graphlib
import importlib

from conftest import ROOT

import hsb_core

ORDER = ["errors", "names", "writing", "environment", "settings", "data", "metrics", "training", "runs", "slabs"]
ORDER += ["lookup", "sweeps", "views", "cli"]
BOTH_WAYS = {"hsb_core", "hsb_core.cli"}  # the export table and the command
FILES = {
    ".".join(path.relative_to(top.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for top in (ROOT / "hsb_core", ROOT / "book/hsb_book")
    for path in top.rglob("*.py")
}


def imports(module):
    """Everything that a module imports, also within functions and for types alone."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            inner = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in FILES else node.module for name in inner}
    return found


def rank(module):
    return len(ORDER) if module.startswith("hsb_book") else ORDER.index(module.split(".")[1])


def test_each_part_imports_only_from_those_before_it():
    for module in FILES.keys() - BOTH_WAYS:
        assert [name for name in imports(module) & FILES.keys() - {"hsb_core"} if rank(name) > rank(module)] == []


def test_no_modules_import_each_other():
    graph = {module: imports(module) & FILES.keys() for module in FILES.keys() - BOTH_WAYS}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


def test_data_and_scores_need_no_torch_and_the_library_knows_nothing_of_the_book():
    for module in FILES.keys() - BOTH_WAYS:
        if rank(module) < ORDER.index("training"):
            assert "torch" not in {name.split(".")[0] for name in imports(module)}, module
        assert module.startswith("hsb_book") or "HSB_BOOK" not in FILES[module].read_text(encoding="utf-8")


def test_editors_see_the_very_names_that_load_lazily():
    typed = {}
    for node in ast.walk(ast.parse(FILES["hsb_core"].read_text(encoding="utf-8"))):
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            if alias.asname:
                inner = f"{node.module}.{alias.name}"
                module = importlib.import_module(inner if inner in FILES else node.module)
                typed[alias.asname] = module if inner in FILES else getattr(module, alias.name)
    assert typed == {name: getattr(hsb_core, name) for name in hsb_core.__all__}
