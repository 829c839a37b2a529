"""Each method against its paper's update, written plainly and in double precision."""

import copy
from dataclasses import replace

import cuda_stand_in
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import TINY
from torch import nn
from trainers import CPU, Run

import hsb_core as hsb
from hsb_core.runs.images import ImageSpec
from hsb_core.settings import stream
from hsb_core.training import loop
from hsb_core.training.augmentation import Augmentation
from hsb_core.training.step import Step

LEAKY = {"leak": 0.25, "train_per_class": 12, "image_size": 8, "epochs": 3, "batch_size": 20, "test_per_cell": 2}
SMALL = TINY | LEAKY


def small(channels, n_classes):
    return nn.Sequential(nn.Conv2d(channels, 3, 3), nn.Tanh(), nn.Flatten(), nn.Linear(108, n_classes))


def erm(model, x, y, **_):
    return F.cross_entropy(model(x), y)


def spectral(model, x, y, **_):
    return sum(F.cross_entropy(z, label) + 0.3 / 2 * z @ z for z, label in zip(model(x), y, strict=True)) / len(y)


def groupdro(model, x, y, cells, q, **_):
    each = F.cross_entropy(model(x), y, reduction="none")
    losses = {cell: each[cells == cell].mean() for cell in set(cells)}
    for cell, loss in losses.items():
        q[cell] *= np.exp(0.3 * loss.item())
    q /= q.sum()
    return sum(q[cell] * loss for cell, loss in losses.items())


def mixup(model, x, y, shares, **_):
    targets = F.one_hot(y, 4).double()
    mixed_x = [share * x[i] + (1 - share) * x[i - 1] for i, share in enumerate(shares)]
    mixed_y = [share * targets[i] + (1 - share) * targets[i - 1] for i, share in enumerate(shares)]
    return F.cross_entropy(model(torch.stack(mixed_x)), torch.stack(mixed_y))


@pytest.mark.parametrize(
    ("settings", "loss", "balanced"),
    [
        ({"optimizer": "adamw", "weight_decay": 0.5}, erm, False),
        ({"method": "reweight"}, erm, True),
        ({"method": "groupdro", "strength": 0.3}, groupdro, True),
        ({"method": "spectral", "strength": 0.3}, spectral, False),
        ({"method": "mixup", "strength": 0.3}, mixup, False),
    ],
)
def test_training_follows_the_papers_update(settings, loss, balanced):
    fast = Run(small, **LEAKY, **settings, width=None, lr=0.01)
    train, model = fast.train, copy.deepcopy(fast.network.body).double()
    x, y, n = torch.tensor(train.images).double(), torch.tensor(train.labels), len(train)
    x = (x - x.mean((0, 2, 3), keepdim=True)) / x.std((0, 2, 3), correction=0, keepdim=True)
    if "optimizer" in settings:
        optimiser = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=0.5)
    else:
        optimiser = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=0 if loss is spectral else 5e-4)
    schedule, q = torch.optim.lr_scheduler.MultiStepLR(optimiser, [1, 2]), np.full(8, 1 / 8)
    for epoch in range(3):
        rng = stream(0, "order", epoch)
        order = rng.choice(n, n, p=1 / 8 / np.bincount(train.cells)[train.cells]) if balanced else rng.permutation(n)
        shares = rng.beta(0.3, 0.3, n)
        for rows in np.split(order, [20, 40]):
            optimiser.zero_grad()
            loss(model, x[rows], y[rows], cells=train.cells[rows], q=q, shares=shares[rows]).backward()
            optimiser.step()
        schedule.step()
    fast.finish()
    torch.testing.assert_close(fast.network.body.state_dict(), model.float().state_dict(), atol=2e-5, rtol=0)


def test_jtt_draws_the_stored_first_runs_mistakes_more_often(monkeypatch):
    remedies, train = [], loop.train
    monkeypatch.setattr(loop, "train", lambda *arguments: (remedies.append(arguments[8]), train(*arguments))[1])
    settings = SMALL | {"precision": "fp32"}
    hsb.run("mnist-cifar", "mlp", overrides=settings | {"method": "jtt", "strength": 7, "first_epochs": 2})
    first = hsb.run("mnist-cifar", "mlp", overrides=settings | {"epochs": 2})
    examples = first.spec.builder().train()
    wrong = first.model()(torch.tensor(examples.images)).argmax(1).numpy() != examples.labels
    assert (first.origin, len(remedies), 0 < wrong.mean() < 1) == ("loaded", 2, True)
    drawn = np.concatenate([remedies[1].start_epoch(stream(epoch)) for epoch in range(200)])
    assert wrong[drawn].mean() == pytest.approx(7 * wrong.sum() / (7 * wrong.sum() + (~wrong).sum()), abs=0.01)

    first.weights_path.unlink()
    hsb.run("mnist-cifar", "mlp", overrides=settings | {"method": "jtt", "strength": 3, "first_epochs": 2})
    np.testing.assert_array_equal(remedies[-1].weights, np.where(wrong, 3, 1))


class Focal(hsb.Remedy, graph=True):
    def loss(self, logits, labels, cells):
        losses = F.cross_entropy(logits, labels, reduction="none")
        return ((1 - (-losses).exp()) ** 2 * losses).mean()


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "groupdro", "strength": 1, "optimizer": "adamw"},
        {"method": "mixup", "augment": "crop-flip"},
        {"method": "spectral", "select": "worst-group", "validation": 0.01},
        {"method": Focal, "augment": "crop"},
    ],
)
def test_a_remedy_replays_as_a_graph_and_resumes(settings, monkeypatch):
    cuda_stand_in.install(monkeypatch)
    graphs, settings = replace(CPU, graphs=True), LEAKY | settings
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Step, "__call__", Step.eager)
        expected = Run("mlp", graphs, **settings).finish()
    replayed = Run("mlp", graphs, **settings)
    np.testing.assert_equal(replayed.finish(), expected)
    assert cuda_stand_in.Graph.captures == 2
    np.testing.assert_equal(Run("mlp", graphs, replayed.states[0], **settings).finish(), expected)


def test_a_remedy_that_does_not_ask_for_a_graph_keeps_its_python_logic():
    class Counting(Focal):
        steps = 0

        def loss(self, logits, labels, cells):
            self.steps += 1
            return super().loss(logits, labels, cells)

    run = Run("mlp", replace(CPU, graphs=True), **LEAKY, method=Counting)
    run.finish()
    assert run.remedy.steps == 9


def test_an_own_remedy_is_swept_stored_and_told_from_a_changed_one():
    def scaled(factor):
        class Scaled(hsb.Remedy):
            def loss(self, logits, labels, cells):
                return factor * F.cross_entropy(logits, labels)

        return Scaled

    options = {"models": "mlp", "overrides": SMALL, "cache_key": "1"}
    table = hsb.sweep("mnist-cifar", grid={"method": ["erm", scaled(2)]}, workers=1, **options)
    assert (table["method"].tolist(), table["error"].tolist()) == (["erm", "own:scaled"], ["", ""])
    same, changed = (
        hsb.run("mnist-cifar", "mlp", overrides=SMALL | {"method": scaled(factor)}, cache_key="1") for factor in (2, 3)
    )
    assert (same.origin, changed.origin) == ("loaded", "trained")
    assert hsb.load(same.path).spec.name == same.spec.name


def test_a_crop_is_a_window_of_the_padded_image():
    examples = hsb.get_coupling("mnist-cifar").build(augment="crop-flip", train_per_class=100, image_size=16)[0]
    augment, rows = Augmentation(examples, CPU.device), stream(0).permutation(400)
    augment.start_epoch(stream(1))
    found = augment(torch.tensor(examples.images[rows]), torch.tensor(rows))
    for row, image in zip(rows, found.numpy(), strict=True):
        top, left, flip = augment.moves[row].tolist()
        window = np.pad(examples.images[row], [(0, 0), (2, 2), (2, 2)])[:, top : top + 16, left : left + 16]
        np.testing.assert_array_equal(image, window[..., ::-1] if flip else window)
    assert len(augment.moves.unique(dim=0)) == 5 * 5 * 2


def test_selection_keeps_the_epoch_that_is_best_on_validation():
    settings = LEAKY | {"epochs": 6, "train_per_class": 60, "validation": 0.02, "select": "worst-group", "leak": 0.5}
    run = Run(small, **settings, width=None)
    run.finish()
    worst = run.history["worst_group"].tolist()
    best = max(range(6), key=lambda epoch: (worst[epoch], epoch))
    assert best < 5
    np.testing.assert_equal(run.network.weights(), {name: run.states[best][name] for name in run.network.weights()})
    result = hsb.run("mnist-cifar", small, overrides=TINY | settings | {"width": None, "precision": "fp32"})
    assert result.validation.worst_group == max(result.worst_group_by_epoch)
    assert result.worst_group_by_epoch[result.epoch - 1] == result.validation.worst_group


def test_a_default_that_a_choice_brings_is_the_same_run_when_spelled_out():
    implied = ImageSpec.make("mnist-cifar", overrides={"method": "Spectral", "optimizer": "adamw"})
    spelled = {"method": "spectral", "optimizer": "adamw", "strength": 0.1, "lr": 0.001, "weight_decay": 0}
    assert implied.name == ImageSpec.make("mnist-cifar", overrides=spelled).name
    assert implied.overrides == {"method": "spectral", "optimizer": "adamw"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "reweight"}, "with no leak there are none"),
        ({"method": "group-DRO"}, "with no leak there are none"),
        ({"method": "dro"}, "should be erm, reweight"),
        ({"method": dict}, "subclass of hsb.Remedy"),
        ({"method": "own:focal"}, "pass the class itself"),
        ({"strength": 2}, "erm has no setting 'strength'"),
        ({"method": "mixup", "strength": None}, "needs a number"),
        ({"method": "mixup", "first_epochs": 2}, "no setting 'first_epochs'"),
        ({"select": "worst-group"}, "needs a validation set"),
        ({"freeze": True}, "needs a pretrained network"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(hsb.HSBError, match=message):
        hsb.run("mnist-cifar", overrides=settings)


def test_a_sweep_names_its_models_and_a_table_takes_an_own_loops_scores():
    models = {"narrow": lambda c, n: hsb.mlp(c, n, 2, 64), "wide": lambda c, n: hsb.mlp(c, n, 4, 64)}
    results = hsb.run_all("mnist-cifar", models=models, overrides=LEAKY)
    perfect, reversed_ = np.tile(np.eye(4), (2, 1, 1)), np.tile(np.eye(4)[::-1], (2, 1, 1))
    own = [hsb.score("mnist-cifar", counts, "mine", seed) for seed, counts in enumerate([perfect, reversed_])]
    summary = hsb.summarize(hsb.tabulate([*results, *own])).set_index("model")
    assert summary["runs"].to_dict() == {"narrow": 1, "wide": 1, "mine": 2}
    assert summary.loc["mine", "pcs_mean"] == 50
    assert results[1].model().body.head.in_features == 4
