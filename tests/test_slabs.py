import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import hsb_core as hsb
from hsb_book.studies import control
from hsb_core.runs.obtaining import obtain_together
from hsb_core.runs.store import open_store
from hsb_core.slabs import training as slabs
from hsb_core.slabs.data import SlabSettings, draw
from hsb_core.slabs.runs import SlabSpec
from hsb_core.training import devices

SMALL = {"n": 300, "n_validation": 200, "d": 6, "width": 12, "batch_size": 32, "max_steps": 30, "precision": "fp32"}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU"))]


def locate(x, s, w=1.0, margin=0.1):
    """The paper's intervals: each value's slab, and whether it is inside it rather than in the gap after it."""
    length = (2 * w - 2 * margin * (s - 1)) / s
    slab, offset = np.divmod(x.astype(float) + w + 1e-6, length + 2 * margin)
    return slab.astype(int), offset <= length + 2e-6


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("lms5", {}, [1 / 8, 1 / 2, 3 / 4, 1 / 2, 1 / 8]),
        ("lms7", {}, [1 / 16, 1 / 4, 7 / 16, 1 / 2, 7 / 16, 1 / 4, 1 / 16]),
        ("lms7", {"p_plus": 0.5, "p_minus": 0.8}, [1 / 4, 0.4, 1 / 4, 0.2, 1 / 4, 0.4, 1 / 4]),
        ("lms5", {"slabs": 4, "half_width": 3, "margin": 0.5}, [1 / 2] * 4),
    ],
)
def test_slab_frequencies_and_empty_gaps(name, settings, expected):
    data = hsb.slabs.generate(name, d=4, rotate=False, **settings)
    slab, inside = locate(data.x[:, 1:], len(expected), settings.get("half_width", 1), settings.get("margin", 0.1))
    assert inside.all()
    assert (1 - 2 * (slab % 2) == data.y[:, None]).all()  # so one complex column alone scores 100
    np.testing.assert_allclose(np.bincount(slab.ravel()) / (slab.size / 2), expected, atol=0.012)
    assert abs(np.corrcoef(abs(data.x[data.y == 1, 1:3].T))[0, 1]) < 0.03


@pytest.mark.parametrize(("name", "s", "noise"), [("lms5", 2, 0.1), ("ms57", 5, 0.3), ("ms57", 5, 0)])
def test_noise_fills_the_gaps_whatever_the_label(name, s, noise):
    data = hsb.slabs.generate(name, d=2, noise=noise, rotate=False)
    slab, inside = locate(data.x[:, 0], s)
    for label in (-1, 1):
        gaps = np.bincount(slab[~inside & (data.y == label)], minlength=s - 1) / (data.y == label).sum()
        np.testing.assert_allclose(gaps, noise / (s - 1), atol=0.006 if noise else 0)
    rule = np.sign(data.x[:, 0]) if s == 2 else 1 - 2 * (slab % 2)
    assert (rule == data.y).mean() == pytest.approx(1 - noise / 2, abs=0.005)


@pytest.mark.parametrize("s", [5, 6, 7, 9])
def test_class_variances_are_equal_at_the_defaults(s):
    data = hsb.slabs.generate(slabs=s, d=9, rotate=False)
    plus, minus = (data.x[data.y == label, 1:].var() for label in (1, -1))
    assert plus == pytest.approx(minus, rel=0.02)
    assert s not in (5, 7) or plus == pytest.approx(0.198, abs=0.003)


def test_the_control_has_the_variances_it_is_built_for():
    features = [SlabSettings.checked(point.settings).features()[1] for point in control("paper")]
    found = [[f.variance(1), f.variance(-1)] for f in features]
    np.testing.assert_allclose(found, [[0.232, 0.232], [0.617, 0.232], [0.232, 0.617], [0.617, 0.617]], atol=6e-4)
    sampled = hsb.slabs.generate(d=9, rotate=False, **list(control("paper"))[2].settings)
    assert sampled.x[sampled.y == -1, 1:].var() == pytest.approx(0.617, abs=0.005)


@pytest.mark.parametrize("per_column", [False, True])
def test_randomized_accuracies_of_hand_built_models(per_column):
    data = hsb.slabs.generate("lms5", n=20_000, d=8)
    np.testing.assert_allclose(data.rotation @ data.rotation.T, np.eye(8), atol=1e-5)
    assert not np.allclose(data.x, data.raw)

    def simple(x):
        return np.sign(x @ data.rotation[0])

    def complex_(x, column=3):
        return 1 - 2 * (np.rint(x @ data.rotation[column] / 0.44) % 2)

    def agree(x):  # tells the variants apart: two columns always agree unless they are shuffled separately
        return np.where(complex_(x, 1) == complex_(x, 2), simple(x), -simple(x))

    for model, expected in ((simple, (50, 95)), (complex_, (100, 50)), (agree, (50, 50 if per_column else 95))):
        assert hsb.slabs.randomized(model, data, per_column=per_column) == pytest.approx(expected, abs=1.2)


def member(seed=0, **settings):
    recipe = SlabSpec.make("lms5", overrides=SMALL | settings).recipe
    return slabs.Member(recipe, draw(recipe, recipe.n, seed, "train"), slabs.initial_parameters(recipe, seed), seed)


def finish(members, device="cpu"):
    hardware = devices.choose(device, "fp32")
    with hardware.session():
        return list(slabs.train(members, hardware, lambda _: None))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("momentum", [0, 0.9])
@pytest.mark.parametrize(("activation", "layer"), [("relu", nn.ReLU), ("tanh", nn.Tanh), ("sigmoid", nn.Sigmoid)])
def test_the_step_matches_plain_sgd(activation, layer, momentum, device):
    fast = member(activation=activation, momentum=momentum, weight_decay=0.01, lr=0.1)
    plain = nn.Sequential(nn.Linear(6, 12), layer(), nn.Linear(12, 12), layer(), nn.Linear(12, 2))
    for theirs, ours in zip(plain.parameters(), fast.parameters, strict=True):
        theirs.data = ours[0].T.squeeze(1).clone()
    optimiser = torch.optim.SGD(plain.parameters(), 0.1, momentum, weight_decay=0.01)
    for rows in slabs.batches(300, 32, 0, 0, 30):
        optimiser.zero_grad()
        F.cross_entropy(plain(torch.tensor(fast.data.x[rows])), torch.tensor(fast.data.y[rows] > 0).long()).backward()
        optimiser.step()
    finish([fast], device)
    for theirs, ours in zip(plain.parameters(), fast.parameters, strict=True):
        torch.testing.assert_close(ours[0].T.squeeze(1).cpu(), theirs.data, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_does_not_depend_on_its_stack(device):
    def members():
        return [member(seed, n=300 + 50 * seed, max_steps=20 + 15 * seed, momentum=0.9, lr=0.05) for seed in range(3)]

    for together, alone in zip(finish(members(), device), members(), strict=True):
        finish([alone], device)
        torch.testing.assert_close(together.parameters, alone.parameters, atol=1e-5, rtol=1e-4)


def test_batches_use_every_row_once_an_epoch_however_they_are_cut():
    rows = slabs.batches(100, 32, 7, 0, 25)
    assert (np.sort(rows.reshape(8, 100)) == np.arange(100)).all()
    assert np.array_equal(slabs.batches(100, 32, 7, 11, 14), rows[11:14])


def test_a_run_stops_after_three_good_checks_or_at_the_cap():
    easy = hsb.slabs.run(overrides=SMALL | {"noise": 0, "max_steps": 9000})
    assert (easy.converged, list(easy.history)) == (True, [1000, 2000, 3000])
    stuck = hsb.slabs.run(overrides=SMALL | {"lr": 1e-9, "depth": 1, "max_steps": 6500})
    assert (stuck.converged, list(stuck.history)) == (False, [1000, 2000, 3000, 4000, 5000, 6500])


def test_each_seed_changes_its_own_part():
    def run(seed=0, **seeds):
        return hsb.slabs.run(seed=seed, overrides=SMALL | seeds)

    base = run()
    assert all(run(**{name: 1}).metrics() != base.metrics() for name in ("data_seed", "init_seed", "order_seed"))
    assert run(5, data_seed=0, init_seed=0, order_seed=0).metrics() == base.metrics()
    assert run(init_seed=0, p_plus=0.25).origin == "loaded"


def test_a_diverging_run_spares_its_stack_and_is_not_stored(home):
    good, bad = (SlabSpec.make("lms5", overrides=SMALL | {"half_width": w}) for w in (1, 1e13))
    outcomes = obtain_together([good, bad], open_store(), "cpu")
    assert "diverged" in str(outcomes[bad.name])
    assert list(home.glob("results/*")) == [outcomes[good.name].path]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"margin": 0.25}, "margin of 0.25 leaves no room for 5 slabs"),
        ({"margin": 0}, "Noise lies in the gaps"),
        ({"p_plus": 1.2}, "'p_plus' cannot be 1.2"),
        ({"noise": -0.1}, "'noise' cannot be -0.1"),
        ({"p_minus": 0.3}, "p_minus has no effect"),
        ({"d": 1}, "'d' cannot be 1"),
        ({"slabs": 1}, "'slabs' cannot be 1"),
        ({"centres": [-1, 0, 1], "slab_length": 0.1}, "5 centres"),
        ({"centres": "-1 -.5 0 .05 1", "slab_length": 0.1}, "overlap"),
        ({"n": 10**11}, "GB of memory"),
    ],
)
def test_impossible_geometry_is_refused_by_name(settings, message):
    with pytest.raises(hsb.HSBError, match=message):
        hsb.slabs.generate("lms5", **settings)
    with pytest.raises(hsb.HSBError, match=message):
        hsb.slabs.run("lms5", overrides=settings)


def test_interrupted_runs_resume_in_one_stack_from_different_steps(monkeypatch):
    monkeypatch.setattr("hsb_core.runs.checkpoints.MIN_INTERVAL", 0)
    monkeypatch.setattr("hsb_core.runs.checkpoints.MAX_OVERHEAD", 1e9)
    small = {"n": 256, "n_validation": 64, "d": 4, "width": 8, "batch_size": 8, "max_steps": 2500, "lr": 0.01}
    specs = [SlabSpec.make("ms57", seed=seed, overrides=small | {"precision": "fp32"}) for seed in (0, 1)]
    advance, starts = slabs.Stack.advance, []

    def interrupted(self, steps):
        starts.append([member.step for member in self.members])
        if len(starts) == 3:
            raise KeyboardInterrupt
        advance(self, steps)

    with monkeypatch.context() as patch:
        patch.setattr(slabs.Stack, "advance", interrupted)
        with pytest.raises(KeyboardInterrupt):
            obtain_together(specs[:1], open_store(), "cpu")
        resumed = obtain_together(specs, open_store(), "cpu")
    assert sorted(starts[3]) == [0, 2000]
    whole = obtain_together(specs, open_store(), "cpu", retrain=True)
    for spec in specs:
        assert resumed[spec.name].history == whole[spec.name].history
        assert resumed[spec.name].metrics() == whole[spec.name].metrics()
    assert ["resumed_after" in resumed[spec.name].provenance for spec in specs] == [True, False]
