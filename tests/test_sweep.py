import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import TINY, noise, sets, wait_for
from torch import nn

import hsb_core as hsb
from hsb_core.cli import main
from hsb_core.runs.store import PUBLISHED, open_store
from hsb_core.sweeps import jobs, local
from hsb_core.sweeps.plan import plan
from hsb_core.sweeps.table import table_of


def test_the_bar_counts_runs_that_end_together(capfd, monkeypatch):
    monkeypatch.delenv("HSB_QUIET", raising=False)
    hsb.sweep("lms5", seeds=range(3), overrides={"n": 300, "max_steps": 2}, workers=1)
    assert set(re.findall(r"\| (\d)/3", capfd.readouterr().err)) == {"1", "2", "3"}


def test_a_sweep_gives_what_single_runs_give_and_then_does_only_what_is_missing(home, tmp_path):
    options = {"models": "mlp", "seeds": range(2), "grid": {"leak": [0, 0.25]}, "overrides": TINY, "threads": 1}
    table = hsb.sweep("mnist-cifar", store=tmp_path / "out", **options)
    assert table[["leak", "seed"]].values.tolist() == [[0, 0], [0, 1], [0.25, 0], [0.25, 1]]
    for row in table.itertuples():
        single = hsb.run("mnist-cifar", "mlp", seed=row.seed, overrides=TINY | {"leak": row.leak})
        assert (single.origin, single.ahca, single.gates) == ("trained", row.ahca, (row.gate_1, row.gate_2))
    summary = hsb.summarize(table)
    assert summary["runs"].tolist() == [2, 2]
    assert summary["pcs_std"][1] == pytest.approx(abs(table["pcs"][2] - table["pcs"][3]) / 2**0.5)
    lost, *kept = (tmp_path / "out").iterdir()
    lost.unlink()
    times = [path.stat().st_mtime_ns for path in kept]
    pd.testing.assert_frame_equal(hsb.sweep("mnist-cifar", store=tmp_path / "out", **options), table)
    assert [path.stat().st_mtime_ns for path in kept] == times


def test_a_failed_run_is_reported_and_stops_no_other(tmp_path, capsys):
    words = ["sweep", "lms5", *sets({"n": 200, "max_steps": 20, "lr": "1e30,0.1"}), "--csv", str(tmp_path / "t.csv")]
    assert main([*words, "--workers", "1"]) == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err
    failed, good = pd.read_csv(tmp_path / "t.csv").itertuples()
    assert "diverged" in failed.error
    assert (good.steps, pd.isna(good.error)) == (20, True)


def test_a_dying_worker_costs_one_run():
    parent = os.getpid()

    def fine(channels, classes):
        return nn.Sequential(nn.Flatten(), nn.Linear(channels * 1024, classes))

    def fatal(channels, classes):
        return fine(channels, classes) if os.getpid() == parent else os._exit(9)

    table = hsb.sweep("mnist-cifar", models=[fatal, fine], overrides={"epochs": 1}, workers=1)
    assert [bool(error) for error in table["error"]] == [True, False]
    assert table["gate_1"][1] > 50


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_sweep(home, how):
    words = ["hsb", "sweep", "mnist-cifar", "--seeds", "0-3", "--workers", "1", *sets(TINY | {"epochs": 100_000})]
    process = subprocess.Popen(words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    try:
        wait_for(lambda: list(home.glob("locks/*")))
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(how)
        assert process.wait(60) == (130 if how == signal.SIGINT else -how)
    finally:
        process.kill()

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert children
    wait_for(lambda: all(map(gone, children)), 30)


def test_all_is_dus_fifteen_runs_with_the_catalogs_analyses():
    planned = plan("all", profile="paper")
    assert len(planned) == 15
    assert [job.analyses for job in planned if job.analyses] == [("dfr", "probes"), ("probes",)]


def test_a_summary_averages_seeds_beside_a_study_that_varies_one():
    planned = plan(["slabs-control", "slabs-initialization"])
    summary = hsb.summarize(table_of(planned, [job.load(open_store(PUBLISHED)) for job in planned]))
    assert summary["runs"].tolist() == [3] * 4 + [1] * 9


def test_slab_runs_of_one_network_share_a_task_on_a_gpu():
    planned = plan(["slabs-noise", "lms5", "mnist-cifar"], profile="standard")
    assert [len(task) for task in jobs.tasks(planned, stacked=True)] == [14, 1, 1]
    assert len(jobs.tasks(planned, stacked=False)) == 16


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mnist-cifar --seeds 4-1", "Cannot read --seeds"),
        ("mnist-cifar --set leak=0,0.9", "past 0.5"),
        ("mnist-cifar --set validation=0.2,0.001", "leaves one side empty"),
        ("mnist-cifar --set width=4,100000", "GB of memory"),
        ("mnist-cifar --set test_per_cell=8,3 --analyses dfr", "needs 4"),
        ("lms5 --set n=100,1e11", "GB of memory"),
        ("mnist-cifar --seeds 0-99999999999", "100,000 runs"),
        ("mnist-cifar lms8", "Did you mean"),
        ("lms5 --set epochs=1,2", "Unknown setting 'epochs'"),
        ("lms5 --csv nowhere/t.csv", "Cannot write the file"),
        ("lms5 --partition gpu", "--on slurm"),
        ("lms5 --on slurm --time soon", "'time' cannot be 'soon'"),
        ("lms5 --device cuda:99", "no such GPU"),
        ("lms5 --model mlp", "no models to sweep"),
        ("lms5 --workers 0", "workers cannot be"),
    ],
)
def test_a_bad_sweep_fails_before_any_run(words, message, home, capsys):
    assert main(["sweep", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(home.rglob("*.npz"))


def test_two_couplings_of_one_name_are_not_averaged():
    couplings = [hsb.Coupling(["mnist"], [1, digit]) for digit in (2, 3)]
    with pytest.raises(hsb.HSBError, match="both called 'mnist'"):
        hsb.sweep(couplings)


def test_couplings_of_one_name_at_different_sizes_get_their_own_summary_rows():
    files = [{"levels": ["mnist"], "tree": [1, digit], "image_size": 8 * digit} for digit in (2, 3)]
    planned = plan(files, seeds=[0, 1])
    table = table_of(planned, [hsb.HSBError("not run")] * 4).assign(pcs=[1, 3, 10, 30])
    assert len(set(table["coupling"])) == 1
    assert hsb.summarize(table)["pcs_mean"].tolist() == [2, 20]


def test_couplings_over_different_images_of_one_name_are_not_averaged():
    first, second = (hsb.Coupling([noise(seed)], [0, 1]) for seed in (0, 1))
    with pytest.raises(hsb.HSBError, match="both called 'images'"):
        hsb.sweep([first, second])
    assert len(plan(first, grid={"image_size": [8, 16]})) == 2


def test_couplings_that_do_the_same_keep_their_rows_and_train_once(home):
    def dimmed(name, by):
        functions = {"same": np.copy, "dim": lambda image: image // by}
        return hsb.Coupling([functions, "mnist"], {"same": [2, 3], "dim": [4, 7]}, name=name)

    couplings = [dimmed("a", 2), dimmed("b", 8), dimmed("c", 2)]
    table = hsb.sweep(couplings, models="mlp", overrides=TINY | {"validation": 0.1}, cache_key="v1", workers=1)
    assert table["coupling"].tolist() == ["a", "b", "c"]
    assert len(list(home.glob("results/*"))) == 2
    result = hsb.run(couplings[1], "mlp", overrides=TINY | {"validation": 0.1}, cache_key="v1")
    assert (result.origin, table["validation_worst_group"][1]) == ("loaded", result.validation.worst_group)
    assert table["validation_pcs"][1] == result.validation.pcs


def test_a_lone_worker_keeps_the_users_number_of_threads():
    (result,) = hsb.run_all("lms5", overrides={"n": 100, "max_steps": 2})
    assert result.provenance["threads"] == int(os.environ["OMP_NUM_THREADS"])


def test_an_analysis_is_added_after_the_weights_are_removed(home):
    result = hsb.run("mnist-cifar", "mlp", overrides=TINY)
    shutil.rmtree(home / "weights")
    (again,) = hsb.run_all("mnist-cifar", models="mlp", overrides=TINY, analyses="probes")
    assert np.array_equal(again.counts, result.counts)
    assert len(list(home.glob("results/*probes*"))) == 1


def test_run_all_raises_a_models_own_error_with_its_traceback():
    parent = os.getpid()

    def faulty(channels, classes):
        return nn.Sequential(nn.Flatten(), nn.Linear(channels * 1024 // (os.getpid() == parent), classes))

    with pytest.raises(ZeroDivisionError) as caught:
        hsb.run_all("mnist-cifar", models=faulty)
    assert "in faulty" in str(caught.value.__cause__)


@pytest.mark.parametrize(("mode", "asked", "expected"), [("Default", None, "3535"), ("Exclusive_Process", 4, "35")])
def test_a_gpu_in_exclusive_mode_gets_one_worker(mode, asked, expected, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {mode}")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(local, "_gpus", lambda device: ["3", "5"])
    monkeypatch.setattr(local, "usable_memory", lambda: 1e12)
    assert local.workers_for("auto", asked, None) == [("auto", {"CUDA_VISIBLE_DEVICES": gpu}) for gpu in expected]
