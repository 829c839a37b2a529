"""The manual's commands and snippets run as written, and its numbers are those of the published runs."""

import inspect
import re
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT, write_folder

import hsb_core as hsb
from hsb_book import figures
from hsb_book.build import reference
from hsb_book.claims.display import summary
from hsb_book.claims.judging import scorecard
from hsb_book.figures.summaries import spread
from hsb_core import cli
from hsb_core.data import coupling_files
from hsb_core.sweeps import slurm, sweep

PAGES = [ROOT / "README.md", *sorted((ROOT / "book").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh|yaml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("docs-home")


def plan_only(words, monkeypatch):
    """Take a sweep that needs a GPU or a cluster as far as its checked runs."""

    def stop(jobs, store, **options):
        slurm.SlurmOptions.checked(options["slurm"])
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(sweep, "complete", stop)
        cli.main(words[1:])


def follow(line, folder, monkeypatch):
    words = shlex.split(line, comments=True)
    if words[0] == "make":  # CI itself runs install, test and book
        recipe = subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True, text=True).stdout
        for command in re.findall(r"hsb sweep .*", recipe):
            plan_only(shlex.split(command), monkeypatch)
    elif words[0] == ".":
        assert f"BIN := {words[1].removesuffix('/activate')}\n" in (ROOT / "Makefile").read_text()
    elif words[:2] == ["jupyter", "lab"]:  # test_lab.py drives this notebook in a browser
        assert words[2:] == ["--notebook-dir", ".", "notebooks/playground.ipynb"]
    elif "benchmarks" in words:
        subprocess.run([*words, "--help"], cwd=ROOT, check=True)
    elif "slurm" in words:  # test_slurm.py submits a small one
        plan_only(words, monkeypatch)
    else:
        subprocess.run(words, cwd=folder, check=True)


@pytest.mark.xdist_group("docs")  # the pages share one run
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_snippets(page, tmp_path, shared_home, monkeypatch):
    monkeypatch.setenv("HSB_HOME", str(shared_home))
    monkeypatch.chdir(tmp_path)
    assert cli.main(["init", "."]) == 0
    write_folder(tmp_path / "pets", dict.fromkeys(["cat", "dog", "fox", "owl"], 10))
    script = ""
    for language, text in blocks(page):
        if language == "yaml":
            assert isinstance(
                coupling_files.from_mapping(coupling_files.parse(text, page.name), tmp_path), hsb.Coupling
            )
            (tmp_path / "pets.yml").write_text(text)
        script += text if language == "python" else ""
        for line in text.splitlines() if language == "sh" else ():
            follow(line, tmp_path, monkeypatch)
    if script:
        (tmp_path / "page.py").write_text(script)
        subprocess.run([sys.executable, "page.py"], check=True)


def test_commands_and_names_within_sentences_exist():
    text = "\n".join(path.read_text(encoding="utf-8") for path in [*PAGES, *ROOT.glob("[bn]*/*.ipynb")])
    for command in set(re.findall(r"`hsb (\w+)", text)):
        with pytest.raises(SystemExit, match="0"):
            cli.main([command, "--help"])
    assert set(re.findall(r"`hsb\.(\w+)", text)) <= set(hsb.__all__)
    assert set(re.findall(r"`make (\w+)", text)) <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M))


def test_the_api_page_gives_every_function_its_parameters_result_and_example():
    shared, *parts = re.split(r"^### ", (ROOT / "book/api.md").read_text(encoding="utf-8"), flags=re.MULTILINE)
    entries = dict(part.split("\n", 1) for part in parts)
    public = {f"hsb.{name}" for name in hsb.__all__} - {"hsb.slabs", "hsb.plots", "hsb.HSBError", "hsb.STUDIES"}
    public |= {f"hsb.slabs.{name}" for name in hsb.slabs.__all__} | {f"figures.{name}" for name in figures.__all__}
    public |= {f"hsb.plots.{name}" for name in hsb.plots.__all__} | {"hsb.Coupling.build"}
    assert set(entries) == public
    for name, text in entries.items():
        assert f"<!-- signature: {name} -->" in text
        assert "**Result:**" in text
        assert f"{name.replace('hsb.Coupling.', '.')}(" in text.split("```python")[1]
        parameters = set(inspect.signature(reference.named(name)).parameters) - {"self"}
        assert {parameter for parameter in parameters if f"`{parameter}" not in shared + text} == set(), name


def test_the_readme_repeats_the_scorecard():
    findings, readme = scorecard(), (ROOT / "README.md").read_text(encoding="utf-8")
    headlines = [
        "AHCA of mnist-cifar",
        "PCS of mnist-cifar",
        "DFR re-paired, accuracy",
        "Baseline, accuracy",
    ]
    for text in headlines:
        cifar, imagenet = (f for f in findings if f.claim.text == text)
        ours = " | ".join(spread(row.checks[0].values) for row in (cifar, imagenet))
        assert f"| {ours} | {cifar.claim.printed} |" in readme
        assert f"| CIFAR stem, `{cifar.profile}` | ImageNet stem, `{imagenet.profile}` |" in readme
    assert summary(findings) in readme
