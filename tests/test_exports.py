"""What a reader takes away: saved plots, their numbers, LaTeX tables, a page's command, and the citation."""

import io
import re
import shlex
import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import ROOT
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import hsb_core as hsb
from hsb_book import figures, phone, provenance
from hsb_book.build import reference
from hsb_core.sweeps.plan import plan
from hsb_core.views.latex import to_latex
from hsb_core.views.style import NARROW

RUNS = pd.DataFrame(
    {
        "coupling": ["a_b", "a_b", "c"],
        "overrides": "",
        "seed": [0, 1, 0],
        "ahca": [-1.0, -3.0, 50.0],
        "pcs": [10.0, 20.0, 30.0],
        "gate_3": np.nan,
        "error": "",
    }
)


def rows(latex):
    return [line.removesuffix(r" \\").split(" & ") for line in latex.splitlines() if line.endswith(r"\\")]


def test_a_sweep_its_summary_and_their_files_give_one_latex_table(tmp_path):
    text = to_latex(RUNS, tmp_path / "table.tex")
    assert rows(text) == [
        ["coupling", "runs", "ahca", "pcs"],
        [r"a\_b", "2", r"$-$2.0 $\pm$ 1.4", r"15.0 $\pm$ 7.1"],
        ["c", "1", "50.0", "30.0"],
    ]
    assert text.startswith("\\begin{tabular}{llrr}\n\\toprule")
    assert (tmp_path / "table.tex").read_text() == text
    for table in (RUNS, hsb.summarize(RUNS)):
        hsb.to_csv(table, tmp_path / "table.csv")
        assert to_latex(table) == to_latex(tmp_path / "table.csv") == text
    assert rows(to_latex(RUNS, metrics="pcs", digits=2))[1] == [r"a\_b", "2", r"15.00 $\pm$ 7.07"]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("5% & $1 #2", r"5\% \& \$1 \#2"),
        ("[a]", "{[}a]"),
        ("*a<b|c>", r"{*}a\textless{}b\textbar{}c\textgreater{}"),
        ("a--b\n\n~é^", r"a-{}-b \textasciitilde{}é\textasciicircum{}"),
        ("x" * 200, "x" * 200),
    ],
)
def test_names_stay_text_in_latex(name, written):
    table = rows(to_latex(RUNS.assign(coupling=name).rename(columns={"coupling": name})))
    assert [row[0] for row in table] == [written, written]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (RUNS, {"metrics": ["pcss"]}, "Did you mean 'pcs'"),
        (RUNS, {"digits": -1}, "digits"),
        (RUNS[["pcs"]], {}, "no columns `seed` and `error`"),
    ],
)
def test_a_bad_request_for_latex_names_the_cause(table, options, message):
    with pytest.raises(hsb.HSBError, match=message):
        to_latex(table, **options)


def test_a_plot_saves_without_its_caption(tmp_path):
    with figures.drawing(2, "A line", "A caption. " * 30) as plot:
        plot.figure.subplots().plot([0, 1])
    plot.save(tmp_path / "bare.png", dpi=100, caption=False)
    plot.save(tmp_path / "bare.svg", caption=False)
    plot.save(tmp_path / "whole.svg")
    assert Image.open(tmp_path / "bare.png").size == pytest.approx((760, 200), abs=1)
    assert ["A caption" in (tmp_path / f"{name}.svg").read_text() for name in ("bare", "whole")] == [False, True]


def test_a_trees_numbers_are_the_shares_that_it_draws(tmp_path):
    result = hsb.stored("mnist-cifar")[0]
    hsb.Page("p", save=str(tmp_path)).show("tree", plot := hsb.plots.tree(result))
    numbers = pd.read_csv(tmp_path / "p-tree-numbers.csv")
    assert numbers.equals(pd.read_csv(io.StringIO(plot._repr_mimebundle_()[0]["text/csv"])))
    first = numbers.query("step == 1 and `class` == '1'").iloc[0]
    assert first["to labels"] == "automobile or cat"
    assert first["percent"] == pytest.approx(100 * result.counts[0, :, :2].sum() / result.counts[0].sum())


def panels_and_legend():
    with figures.drawing(3, "Three panels", "A caption. " * 20) as plot:
        panels = plot.figure.subplots(1, 3, sharey=True)
        for axes in panels:
            lines = [axes.plot([0, k], label=f"a long series name {k}")[0] for k in range(4)]
        panels[0].set_ylabel("percent")
        plot.figure.legend(handles=lines, loc="outside upper center", ncols=4)
    return plot


@pytest.mark.parametrize(
    "make",
    [
        panels_and_legend,
        lambda: hsb.plots.tree(hsb.stored("patch-mnist-cifar")[0]),
        lambda: hsb.plots.examples(hsb.get_coupling("corrupted-cifar").build(train_per_class=12, test_per_cell=1)[0]),
        lambda: hsb.plots.examples(hsb.get_coupling("patch-mnist-cifar").build(train_per_class=4, test_per_cell=1)[0]),
    ],
    ids=["panels", "tree", "long names", "three levels"],
)
def test_nothing_falls_off_a_plot_for_a_phone(make):
    figure = phone.narrow(make()).figure
    FigureCanvasAgg(figure).draw()
    drawn = figure.get_tightbbox()
    assert figure.get_figwidth() == NARROW
    assert figure.bbox_inches.padded(0.01).count_contains(drawn.corners()) == 4


def test_stacked_panels_each_get_their_axis_and_the_wide_plot_is_untouched():
    plot = panels_and_legend()
    stacked = phone.narrow(plot).figure
    assert [(axes.get_subplotspec().rowspan[0], axes.get_ylabel()) for axes in stacked.axes] == [
        (row, "percent") for row in range(3)
    ]
    assert plot.png() == panels_and_legend().png()


def test_the_printed_command_finds_the_readers_files_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = shlex.split(provenance.command("fig5", {"folder": "my pets", "coupling": "mine.yml"}))
    assert words[3:] == ["-r", "folder", str(tmp_path / "my pets"), "-p", "coupling", str(tmp_path / "mine.yml")]
    assert provenance.command("fig5", {"folder": "", "coupling": "mnist-cifar"}).endswith("b -p coupling mnist-cifar")


def test_the_cost_of_hundreds_of_runs_is_short():
    result = hsb.stored("mnist-cifar")[0]
    made = [{"seconds": 20, "commit": f"c{k % 9}", "date": f"2027-01-{k % 20 + 1:02}"} for k in range(630)]
    runs = [SimpleNamespace(origin="published", spec=result.spec, provenance=result.provenance | m) for m in made]
    text = provenance.cost(runs, can_retrain=False)
    assert text.startswith("This loads the page's 630 runs from the published results, and trains nothing. Training")
    assert "3.5 hours" in text
    assert text.endswith("; 9 versions of the code, 2027-01-01 to 2027-01-20.")


def test_a_study_is_not_credited_with_the_seeds_of_one_setting_that_it_shares():
    assert reference._coverage(plan("slabs-initialization", profile="quick")) == "1"


def test_the_citation_puts_the_papers_first_as_the_bibliography_has_them():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_bytes())
    entries = (ROOT / "book/references.bib").read_text(encoding="utf-8").split("@")[1:3]
    for paper, entry in zip(citation["references"], entries, strict=True):
        fields = dict(re.findall(r"(\w+) = \{(.*)\}", entry))
        authors = " and ".join(f"{author['family-names']}, {author['given-names']}" for author in paper["authors"])
        assert (paper["title"], authors, str(paper["year"])) == (fields["title"], fields["author"], fields["year"])
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert citation["version"] == version
    assert f"Version {version}" in (ROOT / "book/bibliography.md").read_text(encoding="utf-8")
