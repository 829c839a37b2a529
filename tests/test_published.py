import shutil

import numpy as np
import pytest
from conftest import ROOT

import hsb_core as hsb
from hsb_book.build import page_parameters
from hsb_book.claims.judging import scorecard
from hsb_book.claims.remarks import remarks
from hsb_book.figures import ranking
from hsb_book.live import networks
from hsb_book.studies import STUDIES
from hsb_core.runs.images import ImageResult
from hsb_core.runs.store import PUBLISHED, open_store
from hsb_core.settings import PROFILES, WIDTHS
from hsb_core.sweeps.plan import plan

SIZES = {"quick": (400, 100, 18), "standard": (5000, 1000, 15), "paper": (5000, 1000, 150)}


def test_published_results_are_small():
    assert 0 < sum(path.stat().st_size for path in PUBLISHED.iterdir()) < 10e6


def test_every_published_file_opens_belongs_to_the_catalog_and_is_full_size():
    planned = [job for profile in PROFILES for job in plan(list(STUDIES), profile=profile)]
    planned += [job for profile in PROFILES for job in plan("all", models=list(WIDTHS), profile=profile)]
    families = {job.spec.family for job in planned}
    families |= {job.spec.first_run().family for job in planned if job.spec.overrides.get("method") == "jtt"}
    for path in PUBLISHED.iterdir():
        opened, name = hsb.load(path), path.name.split(".")[0]
        run = hsb.load(PUBLISHED / f"{name}.npz")
        assert (run.spec.name, run.spec.family in families) == (name, True)
        assert not run.provenance["commit"].endswith("modified")
        if not isinstance(run, ImageResult):
            assert run.converged or run.steps == run.spec.recipe.max_steps
            continue
        train, test, epochs = SIZES[run.spec.profile]
        train, epochs = run.spec.overrides.get("train_per_class", train), run.spec.overrides.get("epochs", epochs)
        assert run.usage.query("split == 'train'")["examples"].tolist()[-1] == train * (1 - run.spec.recipe.validation)
        assert len(run.loss) == epochs
        assert len(run.monitor_predictions) == 100 * run.coupling.n_cells
        for outcome in getattr(opened, "variants", [run]):
            assert np.all(outcome.counts.sum(-1) == test)


def test_the_book_trains_nothing_above_quick(monkeypatch):
    monkeypatch.setenv("HSB_BOOK", "1")
    hsb.Page("x")
    assert hsb.run("mnist-cifar").origin == "published"
    with pytest.raises(hsb.HSBError, match="trains nothing above quick"):
        hsb.run("mnist-cifar", profile="standard", seed=70)


def test_a_page_takes_the_fullest_profile_that_has_all_its_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(page_parameters, "PUBLISHED", tmp_path)
    chosen = []
    for profile, seed in (("quick", 0), ("standard", 1), ("standard", 0), ("standard", 2)):
        shutil.copy(PUBLISHED / f"{plan('mnist-cifar', profile=profile, seeds=seed)[0].spec.name}.npz", tmp_path)
        chosen.append(tuple(page_parameters.of(ROOT / "notebooks/fig5.ipynb").values()))
    assert chosen == [("quick", 1), ("quick", 1), ("standard", 2), ("standard", 3)]
    assert page_parameters.of(ROOT / "notebooks/fig10.ipynb") == {}  # it needs DFR too


def test_every_slab_run_of_the_paper_profile_is_published():
    missing = [job.spec for job in plan("slabs", profile="paper") if not job.load(open_store(PUBLISHED))]
    assert missing == []


@pytest.mark.parametrize(
    ("study", "caps"),
    [
        ("slabs-defaults", {"lms5": 250_000, "lms7": 250_000, "ms57": 100_000}),
        ("slabs-sizes", {"lms5": 80_000, "lms7": 80_000}),
        ("slabs-noise", {"ms57": 100_000}),
    ],
)
def test_the_paper_profile_has_the_authors_step_caps(study, caps):
    assert {(job.spec.dataset, job.spec.recipe.max_steps) for job in plan(study, profile="paper")} == caps.items()


def test_a_missing_live_network_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "HOME", tmp_path)
    with pytest.raises(hsb.HSBError, match=r"lacks a live network \(mnist-cifar"):
        networks.results()


@pytest.mark.parametrize(("images", "expected"), [(100, "mnist"), (2, "no clear order")])
def test_a_cue_wins_only_on_enough_test_images(images, expected):
    results = [hsb.run(name, profile="standard") for name in ("mnist-cifar", "cifar-mnist")]
    for row in (row for result in results for row in result.record.meta["usage"]):
        row["distinct"] = images
    assert ranking(results)[0].frame["Simpler"].tolist() == [expected]


def test_every_difference_from_the_papers_has_a_remark_and_every_remark_a_difference():
    apart = [f for f in scorecard() if not f.agrees]
    assert {(f.claim.text, f.claim.variant, f.profile, f.seeds, f.verdict) for f in apart} == set(remarks())
    assert all(finding.remark for finding in apart)


def test_remarks_are_about_the_published_runs_alone(tmp_path):
    shutil.copytree(PUBLISHED, tmp_path / "mine")
    assert not any(finding.remark for finding in scorecard(tmp_path / "mine"))
