"""The manual's snippets run as written."""

import re
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT, write_folder

import hsb_core as hsb
from hsb_core.cli import parser
from hsb_core.data import files

PAGES = [ROOT / "README.md", *sorted((ROOT / "book").glob("*.md"))]
# These take minutes, a cluster or a display. Other tests run them at a small size, and this one checks their form.
CHECKED_ONLY = ("make ", ". ", "jupyter lab", "papermill", "python -m benchmarks", "--on slurm", "--seed 3")


def blocks(page):
    return re.findall(r"^```(python|sh|yaml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def check_form(words):
    if words[0] == "hsb":
        parser().parse_args(words[1:])
    elif words[0] == "make":
        assert re.search(f"^{words[1]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert all((ROOT / word).exists() for word in words if word.startswith("notebooks/"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_snippets(page, tmp_path):
    write_folder(tmp_path / "pets", dict.fromkeys(["cat", "dog", "fox", "owl"], 10))
    script = ""
    for language, text in blocks(page):
        if language == "yaml":
            assert isinstance(files.from_mapping(files.parse(text, page.name), tmp_path), hsb.Coupling)
            (tmp_path / "pets.yml").write_text(text)
        elif language == "python":
            script += text.replace("seed=3", "seed=3, overrides={'epochs': 1}")
        for line in text.splitlines() if language == "sh" else ():
            check_form(shlex.split(line, comments=True))
            if not any(part in line for part in CHECKED_ONLY):
                subprocess.run(shlex.split(line, comments=True), cwd=tmp_path, check=True)
    if script:
        (tmp_path / "page.py").write_text(script)
        subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True)
