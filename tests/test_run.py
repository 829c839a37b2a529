import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT, TINY, sets, wait_for

import hsb_core as hsb
from hsb_core.cli import main
from hsb_core.data.catalog import DU
from hsb_core.runs import store
from hsb_core.runs.images import ImageSpec
from hsb_core.runs.obtaining import obtain
from hsb_core.slabs.runs import SlabSpec


def start(*words):
    return subprocess.Popen(["hsb", "run", *words, "--json", "--device", "cpu"], stdout=subprocess.PIPE, text=True)


def test_the_digit_picks_the_group_and_the_photograph_the_label():
    result = hsb.run("mnist-cifar", seed=3)
    assert result.ahca > 65
    assert 40 < result.pcs < 52
    assert result.gates[0] > 95
    assert result.tree().order == ("mnist", "cifar10")


def test_a_sufficient_digit_is_used_alone():
    result = hsb.run("cifar-mnist", seed=3)
    assert result.pcs > 90
    assert abs(result.ahca) < 5
    assert result.tree().order == ("mnist",)


@pytest.mark.parametrize("model", ["resnet18", "resnet18-imagenet-stem", "mlp"])
@pytest.mark.parametrize("name", DU)
def test_every_coupling_runs_with_every_model(name, model):
    result = hsb.run(name, model, overrides=TINY | {"epochs": 1, "train_per_class": 8, "test_per_cell": 2})
    assert (result.counts.sum(-1) == 2).all()
    assert np.array_equal(list(result.history.values())[-1].counts, result.counts)
    _, test = result.coupling.build(overrides=result.spec.overrides)
    assert np.array_equal(test.count(result.monitor_predictions), result.counts)


def test_a_seed_fixes_the_counts_and_leaves_the_callers_generator_alone():
    before = torch.get_rng_state()
    first, loaded = (hsb.run("mnist-cifar", overrides=TINY) for _ in range(2))
    again, other = (
        hsb.run("MNIST_CIFAR", seed=0.0, overrides=TINY, retrain=True),
        hsb.run("mnist-cifar", seed=1, overrides=TINY),
    )
    assert [r.origin for r in (first, loaded, again, other)] == ["trained", "loaded", "trained", "trained"]
    np.testing.assert_equal(first.record.arrays, again.record.arrays)
    assert not np.array_equal(first.counts, other.counts)
    assert torch.equal(before, torch.get_rng_state())


def test_the_saved_model_gives_the_stored_counts():
    result = hsb.run("mnist-cifar", overrides=TINY | {"precision": "fp32"}, device="cpu")
    _, test = result.coupling.build(overrides=TINY)
    images, model = torch.tensor(test.images), hsb.load(result.path).model()
    assert np.array_equal(test.count(model(images).argmax(1)), result.counts)
    torch.testing.assert_close(model(images / 255), model(images), atol=1e-3, rtol=1e-3)
    with pytest.raises(hsb.HSBError, match="divide by 255"):
        model(images.float())


def test_a_stored_result_shows_without_torch():
    expected = hsb.run("mnist-cifar", overrides=TINY)
    code = f"""
import sys, hsb_core as hsb
result = hsb.run("mnist-cifar", overrides={TINY})
hsb.Page("x"), hsb.ConfusionExplorer(result)._repr_mimebundle_()
print(result.pcs, "torch" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [str(expected.pcs), "False"]


def test_a_killed_run_resumes_to_the_same_result(home, tmp_path, monkeypatch):
    settings = TINY | {"epochs": 120}
    process = start("mnist-cifar", *sets(settings))
    wait_for(lambda: list(home.glob("checkpoints/*.npz")))
    process.kill()
    process.communicate()
    assert not list(home.glob("results/*"))
    steps, spec = [], ImageSpec.make("mnist-cifar", overrides=settings)
    resumed = obtain(spec, store.open_store(), "cpu", progress=lambda step, _: steps.append(step))
    assert steps[0] > 1
    assert not list(home.glob("checkpoints/*.npz"))
    whole = obtain(spec, store.open_store(tmp_path / "whole"), "cpu")
    np.testing.assert_equal(resumed.record.arrays, whole.record.arrays)
    assert resumed.record.meta["weights"] == whole.record.meta["weights"]


def test_two_processes_train_one_run_once():
    processes = [start("mnist-cifar", *sets(TINY)) for _ in range(2)]
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert {first["origin"], second["origin"]} == {"trained", "loaded"}
    assert first["counts"] == second["counts"]
    assert {"ahca", "pcs", "gates", "provenance"} <= first.keys()


def test_json_has_no_nan(capsys):
    assert main(["run", "cifar-baseline", "--json", *sets(TINY)]) == 0
    assert json.loads(capsys.readouterr().out)["ahca"] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mnist-cfar", "Did you mean 'mnist-cifar'"),
        ("missing.yml", "no coupling file missing.yml"),
        ("mnist-cifar --profile papr", "Did you mean 'paper'"),
        ("mnist-cifar --model resnet", "Did you mean 'resnet18'"),
        ("mnist-cifar --seed -1", "seed cannot be '-1'"),
        ("mnist-cifar --seed 1.5", "seed cannot be '1.5'"),
        ("mnist-cifar --set epoch=3", "Did you mean 'epochs'"),
        ("mnist-cifar --set epochs=0", "'epochs' cannot be '0'"),
        ("mnist-cifar --set lr=nan", "'lr' cannot be"),
        ("mnist-cifar --set epochs", "write KEY=VALUE"),
        ("mnist-cifar --device gpu", "Unknown device 'gpu'"),
        ("mnist-cifar --device cuda:99", "no such GPU"),
        ("mnist-cifar --set leak=0.001", "rounds to no example"),
        ("mnist-cifar --set leak=0.6", "past 0.5"),
        ("mnist-cifar --set train_per_class=1e10", "GB of memory"),
        ("mnist-cifar --set width=100000", "GB of memory"),
        ("mnist-cifar --set image_size=50000", "GB of memory"),
        ("mnist-cifar --set test_per_cell=1000000", "8,000,000 examples"),
        ("mnist-cifar --profile standard --seed 77", "put it in"),
        ("mnist-cifar --model mlp --set lr=1e30", "diverged"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(words, message, home, capsys):
    assert main(["run", *words.split()]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not list(home.rglob("*.npz"))


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:99] + bytes(60) + b[159:]])
def test_a_damaged_result_is_named_and_kept(damage):
    path = hsb.run("mnist-cifar", "mlp", overrides=TINY).path
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(hsb.HSBError, match=f"{path.name} is damaged"):
        hsb.run("mnist-cifar", "mlp", overrides=TINY)
    assert path.read_bytes() == damaged
    assert hsb.run("mnist-cifar", "mlp", overrides=TINY, retrain=True).origin == "trained"


def test_an_unwritable_home_fails_before_training(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HSB_HOME", str(tmp_path / "file"))
    monkeypatch.setattr("hsb_core.training.loop.train", lambda *_: pytest.fail("it trained"))
    with pytest.raises(hsb.HSBError, match="Cannot write"):
        hsb.run("mnist-cifar")


def test_own_results_win_over_published_ones_except_in_the_book(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PUBLISHED", tmp_path.resolve() / "published")
    options = {"model": "mlp", "profile": "standard", "overrides": TINY | {"data": "sample"}}
    path = obtain(ImageSpec.make("mnist-cifar", **options), store.open_store(store.PUBLISHED)).path
    content = path.read_bytes()
    origins = [hsb.run("mnist-cifar", **options, retrain=again).origin for again in (False, True, False)]
    monkeypatch.setenv("HSB_BOOK", "1")
    hsb.Page("x")
    assert [*origins, hsb.run("mnist-cifar", **options).origin] == ["published", "trained", "loaded", "published"]
    assert path.read_bytes() == content


def test_the_key_follows_the_trees_order_and_not_its_spelling():
    def name(tree, **options):
        return ImageSpec.make({"levels": ["MNIST", "CIFAR-10"], "tree": tree}, **options).name

    usual = ImageSpec.make("mnist-cifar").name
    assert name({"1": [1, "Cat"], 2: "dog, truck"}, overrides={"epochs": "18", "leak": 0}) == usual
    assert name({1: ["cat", "automobile"], 2: ["dog", "truck"]}) != usual


def test_files_of_format_1_still_open_under_their_keys():
    opened = {path.stem: hsb.load(path) for path in (ROOT / "tests/stored/format-1").glob("*.npz")}
    name = ImageSpec.make("mnist-cifar", profile="standard").name
    result = opened.pop(name)
    assert (result.counts.sum(), len(result.history), len(result.loss), len(result.usage)) == (8000, 12, 15, 12)
    assert (result.ahca, result.pcs) == pytest.approx((90.03, 48.62), abs=0.01)
    assert opened.pop(SlabSpec.make("lms5").name).steps == 10_000
    dfr, probes = (opened[stem] for stem in sorted(opened))
    assert dfr.repaired.counts.sum() == dfr.held_out.counts.sum() == 8000
    assert probes.shape == (6, 2)


@pytest.mark.parametrize(
    ("name", "channels", "pcs", "logits"),
    [
        ("images-quick-08efd683f7424fac-seed0", 4, 12.5, [-0.031750, -0.264067, -0.412079, 0.070390]),
        ("images-quick-f85accd7cc0c0e3b-seed0", 3, 25.0, [0.548346, 0.170411, 0.544729, -0.339495]),
    ],
)
def test_results_of_format_1_on_own_data_open_with_their_weights(name, channels, pcs, logits, monkeypatch):
    """The expected values are what the release that wrote the files gave."""
    monkeypatch.setenv("HSB_HOME", str(ROOT / "tests/stored/format-1-home"))
    result = hsb.load(ROOT / f"tests/stored/format-1-home/results/{name}.npz")
    assert (result.spec.name, result.pcs, result.coupling.labels) == (name, pcs, ("cat", "dog", "fox", "owl"))
    image = torch.tensor(np.random.default_rng(1).integers(0, 256, (1, channels, 8, 8), np.uint8))
    assert result.model()(image)[0].tolist() == pytest.approx(logits, abs=1e-4)
    assert hsb.ConfusionExplorer(result).table().frame.shape == (8, 9)
