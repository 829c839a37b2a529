"""The book's Sphinx extension: it swaps in the executed notebooks, folds their set-up, and adds the reference."""

import json
import re
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import ExtensionError

from hsb_book.build import downloads, glossary, reference, sources
from hsb_book.live import networks
from hsb_core.writing import replacing, writable_folder

GLOSSARY = "book/glossary"
FOLDED = {  # by tag
    "parameters": "parameters",
    "injected-parameters": "this page's values",
    "setup": "set-up",
    "working": "the code",
}


def _notebook(root: Path, path: Path) -> dict[str, Any]:
    if not sources.is_current(root, path):  # the committed notebook has no outputs, and would build with no figures
        raise ExtensionError(f"{path.relative_to(root)} has not been executed since it changed: run `hsb book`.")
    notebook = json.loads(sources.executed(root, path).read_bytes())
    hidden = any({"parameters", "remove-cell"} <= {*cell["metadata"].get("tags", [])} for cell in notebook["cells"])
    for cell in notebook["cells"]:
        tags = cell["metadata"].setdefault("tags", [])
        if hidden and "injected-parameters" in tags:
            tags.append("remove-cell")
        if prompt := next((FOLDED[tag] for tag in tags if tag in FOLDED), None):
            tags.append("hide-input")
            cell["metadata"]["mystnb"] = {"code_prompt_show": prompt, "code_prompt_hide": prompt}
    return notebook


def _read(app: Sphinx, name: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(name))
    if path.suffix == ".ipynb":
        notebook = _notebook(Path(app.srcdir), path)
        downloads.add_to(notebook, name, Path(app.outdir))
        source[0] = json.dumps(notebook)
        if networks.WEIGHTS_FILE in source[0]:
            with replacing(writable_folder(Path(app.outdir, "_static"), "check it") / networks.WEIGHTS_FILE) as file:
                file.write(networks.script().encode())
    else:
        sections = reference.SECTIONS | {"measured": lambda: reference.measured(Path(app.srcdir))}
        source[0] = re.sub(r"<!-- generated: (\w+) -->", lambda found: sections[found[1]](), source[0])
        source[0] = re.sub(r"<!-- signature: (\S+) -->", lambda found: reference.signature(found[1]), source[0])


def _always_outdated(app: Sphinx, env: BuildEnvironment, *_: Any) -> set[str]:
    return env.found_docs


def _without_thebe(app: Sphinx, name: str, template: str, context: dict[str, Any], _: object) -> None:
    """Jupyter Book always adds this launcher, which the book does not use, and adds it twice, which is an error."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename} {s.attributes.get('body')}".lower()]


def _link_terms(app: Sphinx, name: str, template: str, context: dict[str, Any], _: object) -> None:
    if GLOSSARY in app.env.found_docs and name != GLOSSARY and "body" in context:
        terms = glossary.definitions(Path(app.env.doc2path(GLOSSARY)))
        context["body"] = glossary.linked(context["body"], terms, context["pathto"](GLOSSARY))


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", _read)
    app.connect("env-get-outdated", _always_outdated)
    app.connect("html-page-context", _without_thebe, priority=900)
    app.connect("html-page-context", _link_terms)
    return {"parallel_read_safe": True}
