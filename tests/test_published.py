import shutil

import numpy as np
import pytest

import hsb_core as hsb
from hsb_core.experiments import jobs
from hsb_core.experiments.remarks import remarks
from hsb_core.experiments.result import Result
from hsb_core.experiments.scorecard import scorecard
from hsb_core.experiments.store import PUBLISHED, Store
from hsb_core.experiments.studies import STUDIES
from hsb_core.spec import PROFILES, WIDTHS

SIZES = {"quick": (400, 100, 18), "standard": (5000, 1000, 15), "paper": (5000, 1000, 150)}


def test_published_results_are_small():
    assert 0 < sum(path.stat().st_size for path in PUBLISHED.iterdir()) < 10e6


def test_every_published_file_opens_belongs_to_the_catalog_and_is_full_size():
    planned = [job for profile in PROFILES for job in jobs.plan(list(STUDIES), models=list(WIDTHS), profile=profile)]
    families = {job.spec.family for job in planned}
    for path in PUBLISHED.iterdir():
        opened, name = hsb.load(path), path.name.split(".")[0]
        run = hsb.load(PUBLISHED / f"{name}.npz")
        assert (run.spec.name, run.spec.family in families) == (name, True)
        assert not run.provenance["commit"].endswith("modified")
        if not isinstance(run, Result):
            assert run.converged or run.steps == run.spec.recipe.max_steps
            continue
        train, test, epochs = SIZES[run.spec.profile]
        train, epochs = run.spec.overrides.get("train_per_class", train), run.spec.overrides.get("epochs", epochs)
        assert run.usage.query("split == 'train'")["examples"].tolist()[-1] == train
        assert len(run.loss) == epochs
        assert len(run.monitor_predictions) == 100 * run.coupling.n_cells
        for outcome in getattr(opened, "variants", [run]):
            assert np.all(outcome.counts.sum(-1) == test)


@pytest.mark.parametrize(
    ("subjects", "options"), [("mnist-cifar", {}), ("mnist-cifar", {"seeds": [70]}), ("slabs", {})]
)
def test_the_book_trains_nothing_above_quick(subjects, options, monkeypatch):
    """A page takes a larger profile only where all its runs are published."""

    def refuse(planned, *_):
        raise LookupError(planned[0].spec.profile)

    monkeypatch.setenv("HSB_BOOK", "1")
    monkeypatch.setattr(jobs, "work", refuse)
    page = hsb.Page("x", profile="quick", seed=options.get("seeds", [0])[0])
    if options:
        with pytest.raises(LookupError, match="quick"):
            page.runs(subjects)
    else:
        assert {result.origin for result in page.runs(subjects)} == {"published"}


def test_a_page_takes_a_profile_once_every_setting_has_its_first_seed(tmp_path, monkeypatch, capsys):
    tiny = {"max_steps": 2, "width": 4, "n": 50, "n_validation": 50}
    monkeypatch.setattr("hsb_core.publishing.page.PUBLISHED", tmp_path)
    monkeypatch.setattr("hsb_core.experiments.store.PUBLISHED", tmp_path)
    monkeypatch.setenv("HSB_BOOK", "1")
    planned = jobs.plan("slabs-control", profile="paper", overrides=tiny)
    firsts, shown = [job for job in planned if job.spec.seed == 0], []
    for batch in (firsts[:-1], [firsts[-1], planned[1]]):
        for job in batch:
            assert not jobs.work([job], Store(tmp_path), "cpu", False)
        runs = hsb.Page("x", profile="quick", overrides=tiny).runs("slabs-control")
        shown.append([(run.spec.profile, run.spec.seed) for run in runs])
    assert {profile for profile, _ in shown[0]} == {"quick"}
    assert shown[1] == [("paper", seed) for seed in (0, 1, 0, 0, 0)]
    assert "5 loaded from the published results; 7 with further seeds not published" in capsys.readouterr().out


def test_every_difference_from_the_papers_has_a_remark_and_every_remark_a_difference():
    apart = [f for f in scorecard() if not f.agrees]
    assert {(f.claim.text, f.claim.variant, f.profile, f.seeds) for f in apart} == set(remarks())
    assert all(finding.remark for finding in apart)


def test_remarks_are_about_the_published_runs_alone(tmp_path):
    shutil.copytree(PUBLISHED, tmp_path / "mine")
    assert not any(finding.remark for finding in scorecard(tmp_path / "mine"))
