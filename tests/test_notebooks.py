import re
import shlex
import subprocess
from collections import Counter

import nbformat
import pandas as pd
import papermill
import pytest
import yaml
from conftest import ROOT, TINY, write_folder

import hsb_core as hsb
from hsb_book.build import page_parameters, sources
from hsb_book.figures.summaries import spread

NOTEBOOKS = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
TINY_IMAGES = TINY | {"epochs": 1, "test_per_cell": 4, "train_per_class": 8}
TINY_SLABS = {"max_steps": 10, "width": 8, "n_validation": 100}
SPECIAL = {
    "pairings": {"maps": 3, "overrides": TINY_IMAGES | {"image_size": 8}},
    "methods": {"overrides": TINY_IMAGES | {"train_per_class": 20, "image_size": 8}},
    "pretrained": {"overrides": {"epochs": 1, "test_per_cell": 1, "train_per_class": 2}},
    "leak": {"overrides": {"epochs": 1, "width": 4, "image_size": 8, "test_per_cell": 4, "batch_size": 1000}},
    "slabs_fig2": {"overrides": TINY_SLABS | {"n": 200}},
    "slabs_fig4": {"overrides": TINY_SLABS | {"n": 200}},
}


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook-home")


@pytest.fixture
def execute(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")

    def run(name, **parameters):
        return papermill.execute_notebook(
            ROOT / f"notebooks/{name}.ipynb", tmp_path / "out.ipynb", parameters, progress_bar=False, cwd=tmp_path
        )

    return run


def text(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("data", {}).get("text/plain", "") for output in outputs)


def test_every_figure_has_a_notebook_in_the_book():
    assert {*(f"fig{n}" for n in range(1, 22)), *(f"slabs_fig{n}" for n in range(1, 7))} <= set(NOTEBOOKS)
    assert {page.stem for page in sources.pages(ROOT) if page.parent.name == "notebooks"} == set(NOTEBOOKS)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_parameters_are_typed_listed_and_checked(name):
    path = ROOT / f"notebooks/{name}.ipynb"
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    inferred = papermill.inspect_notebook(path)
    assert list(inferred) == [line.split(":")[0] for line in cells[0].source.splitlines()]
    assert all(
        p["help"] and p["inferred_type_name"] in ("int", "float", "str", "bool", "dict") for p in inferred.values()
    )
    call = re.search(r'hsb\.Page\(\s*"(\w+)",(.*?)\)', cells[1].source, re.DOTALL)
    assert (call[1], re.findall(r"(\w+)=\1", call[2])) == (name, list(inferred))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_every_notebook_runs_and_saves_its_figures(name, execute, tmp_path, shared_home, monkeypatch):
    monkeypatch.setenv("HSB_HOME", str(shared_home))
    wanted = {
        "seed": 3,
        "seeds": 1,
        "save": "figures",
        "overrides": TINY_SLABS | {"d": 3} if "slabs" in name else TINY_IMAGES,
    }
    known = papermill.inspect_notebook(ROOT / f"notebooks/{name}.ipynb")
    notebook = execute(name, **{k: v for k, v in (wanted | SPECIAL.get(name, {})).items() if k in known})
    for cell in notebook.cells:
        if "figure" in cell.metadata.tags:
            assert any("image/png" in output.get("data", {}) for output in cell.outputs)
            shown = re.search(r'page\.show\(\s*"([\w-]+)"', cell.source)[1]
            stem = tmp_path / "figures" / f"{name}-{shown}"
            saved = [stem.with_suffix(suffix).read_bytes()[:4] for suffix in (".pdf", ".png")]
            assert saved == [b"%PDF", b"\x89PNG"]


def test_no_paragraph_is_pasted_from_page_to_page():
    cells = [cell for name in NOTEBOOKS for cell in nbformat.read(ROOT / f"notebooks/{name}.ipynb", 4).cells]
    paragraphs = [part for cell in cells if cell.cell_type == "markdown" for part in cell.source.split("\n\n")]
    assert [part for part, count in Counter(paragraphs).items() if count > 1 and not part.startswith("#")] == []


@pytest.mark.parametrize("name", ["fig5", "fig21", "stems", "slabs_fig3"])
def test_the_printed_command_gives_the_pages_numbers_from_the_published_results(name, execute, tmp_path, home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HSB_BOOK", "1")
        page = execute(name, **page_parameters.of(ROOT / f"notebooks/{name}.ipynb"))
    command = shlex.split(re.search(r"^papermill .*", text(page), re.MULTILINE)[0])
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")
    subprocess.run(command, cwd=tmp_path, check=True)
    assert text(nbformat.read(tmp_path / "out.ipynb", 4)) == text(page)
    assert "and trains nothing. Adding -p retrain True" in text(page)
    assert not home.exists()
    if name == "fig5":
        shown = [
            result
            for result in hsb.stored("mnist-cifar")
            if result.spec.family == hsb.stored("mnist-cifar")[0].spec.family
        ]
        assert spread((result.ahca for result in shown), 2) in text(page)


def test_parameters_as_papermill_passes_them(execute, tmp_path):
    coupling = yaml.safe_load("{levels: [patch, mnist], tree: {0: [3, 1], 3: [8]}}")
    options = {"coupling": coupling, "model": "MLP", "overrides": TINY | {"lr": "1e-2"}}
    first = text(execute("fig5", seed=3.0, retrain="false", save=tmp_path.name, **options))
    assert "1 trained now" in first
    assert "lr=0.01" in first
    assert "The paper" not in first  # its values are for another coupling
    assert pd.read_csv(tmp_path / tmp_path.name / "fig5-scores.csv")["Metric"][0] == "AHCA"
    counts = pd.read_csv(tmp_path / tmp_path.name / "fig5-confusion-counts.csv")
    assert counts["mnist"].tolist() == [3, 1, 8] * 2
    assert counts.filter(like="predicted").sum(axis=1).tolist() == [8] * 6
    assert "1 loaded from your store" in text(execute("fig5", seed="3", **options))
    assert "1 trained now" in text(execute("fig5", seed=3, retrain="true", **options))


def test_the_tutorial_takes_the_readers_folder(execute, tmp_path):
    write_folder(tmp_path / "mes données", dict.fromkeys("abcd", 10))
    assert "mes données" in text(execute("own_folder", folder="mes données", overrides={"epochs": 1, "width": 4}))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sede": 3}, "Unknown parameter 'sede'. Did you mean 'seed'"),
        ({"seed": True}, "'seed' cannot be True"),
        ({"retrain": "maybe"}, "'retrain' cannot be 'maybe'"),
        ({"save": 202401}, "with -r save NAME"),
        ({"overrides": "epochs"}, "'overrides' cannot be"),
    ],
)
def test_a_bad_parameter_stops_the_notebook_before_training(execute, home, parameters, message):
    with pytest.raises(papermill.PapermillExecutionError, match=message):
        execute("fig5", **parameters)
    assert not home.exists()
