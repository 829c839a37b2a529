"""A user's transforms and models, and when their runs are reused."""

import functools
import random

import numpy as np
import pytest
import torch
import torchvision
from conftest import TINY
from torch import nn

import hsb_core as hsb
from hsb_core.runs import checkpoints
from hsb_core.runs.images import ImageSpec

NO_WIDTH = {k: v for k, v in TINY.items() if k != "width"}


def test_own_transforms():
    def noisy(image, rng):
        return image // 2 + rng.integers(0, 9, image.shape, np.uint8)

    coupling = hsb.Coupling(
        [{"same": lambda x: x, "flip": lambda x: x[::-1], "noisy": noisy}, "mnist"], {"same": 1, "flip": 2, "noisy": 3}
    )
    (same, flipped, noised), again = (
        coupling.build(test_per_cell=2)[1].images.reshape(3, -1, 32, 32) for _ in range(2)
    )
    assert np.array_equal(flipped, same[:, ::-1])
    assert np.array_equal(noised, again[2])
    assert set(np.unique(noised - same // 2)) == set(range(9))
    origins = [hsb.run(coupling, "mlp", overrides=TINY, cache_key=key).origin for key in (None, None, "a", "a")]
    assert origins == ["trained", "trained", "trained", "loaded"]


class Uncapturable(nn.Module):
    """It branches on its data, calls .view(), drops out, and has a layer that it never uses."""

    def __init__(self, channels, classes, hidden=3):
        super().__init__()
        self.head, self.unused = nn.Linear(hidden * 64, classes), nn.Linear(1, 1)
        self.conv, self.dropout = nn.Conv2d(channels, hidden, 4, 4), nn.Dropout()

    def forward(self, x):
        x = self.conv(x).view(len(x), -1)
        return self.head(self.dropout(x.tanh() if x.sum().item() > 0 else x.sigmoid()))


def test_an_own_model_is_reused_only_under_a_key_and_unedited():
    hidden = 3

    def factory(channels, classes):
        return Uncapturable(channels, classes, hidden)

    runs = [hsb.run("mnist-cifar", factory, overrides=NO_WIDTH, cache_key=key) for key in (None, None, "a", "a")]
    assert [run.origin for run in runs] == ["trained", "trained", "trained", "loaded"]
    assert runs[0].loss.tolist() == runs[1].loss.tolist()
    assert hsb.dfr(runs[0]).held_out.counts.sum() == 64
    hidden = 4
    assert hsb.run("mnist-cifar", factory, overrides=NO_WIDTH, cache_key="a").origin == "trained"


def test_a_torchvision_model_on_the_stacked_layout():
    def factory(channels, classes):
        return torchvision.models.shufflenet_v2_x0_5(num_classes=classes)

    with pytest.raises(hsb.HSBError, match="layout=stacked"):
        hsb.run("mnist-cifar", factory, overrides=NO_WIDTH)
    result = hsb.run("mnist-cifar", factory, overrides=NO_WIDTH | {"layout": "stacked", "validation": 0.01})
    assert isinstance(result.model().body, torchvision.models.ShuffleNetV2)
    assert result.validation.counts.sum() == 8 * 4


@pytest.mark.parametrize(
    ("model", "message"),
    [(nn.Linear(1, 1), "not a module"), (lambda c, n: None, "must return"), (lambda c, n: nn.Flatten(), r"\(2, 4\)")],
)
def test_bad_models_are_refused(model, message):
    with pytest.raises(hsb.HSBError, match=message):
        hsb.run("mnist-cifar", model)


def changed_by(function, **options):
    return hsb.Coupling(
        [{"same": np.copy, "changed": function}, "mnist"], {"same": [2, 3], "changed": [4, 7]}, **options
    )


def divided(image, by):
    return image // by


class Divider:
    def __init__(self, by):
        self.by = by

    def __call__(self, image):
        return image // self.by


@pytest.mark.parametrize(
    "make",
    [
        lambda by: functools.partial(divided, by=by),
        lambda by: lambda image: image // by,
        Divider,
        lambda by: lambda image: image // by if image.sum() % 16 == 0 else image,
    ],
    ids=["partial", "closure", "object", "on few images"],
)
def test_a_transforms_key_follows_what_it_does(make):
    first, same, other = (ImageSpec.make(changed_by(make(by)), cache_key="v1").name for by in (2, 2, 3))
    assert first == same != other


class Scaled(nn.Linear):
    def __init__(self, channels, classes, attribute=1.0, buffer=1.0, hidden=lambda: 1.0, dropout=0.1, after=100):
        super().__init__(channels * 1024, classes)
        self.attribute, self.hidden, self.after, self.dropout = attribute, hidden, after, nn.Dropout(dropout)
        self.register_buffer("buffer", torch.tensor(buffer), persistent=False)

    def forward(self, x):
        return super().forward(self.dropout(x.flatten(1))) * self.attribute * self.buffer * self.hidden()


@pytest.mark.parametrize(
    "edit", [{"attribute": 2.0}, {"buffer": 2.0}, {"hidden": lambda: 2.0}, {"dropout": 0.2}, {"after": 200}]
)
def test_a_models_key_follows_what_it_does(edit):
    factories = [functools.partial(Scaled, **options) for options in ({}, {}, edit)]
    first, same, other = (ImageSpec.make("mnist-cifar", f, overrides=NO_WIDTH, cache_key="v1").name for f in factories)
    assert first == same != other


def test_the_trial_steps_leave_a_kept_model_as_it_was():
    kept = nn.Sequential(nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4096, 4))
    before = {name: tensor.clone() for name, tensor in kept.state_dict().items()}
    ImageSpec.make("mnist-cifar", lambda channels, classes: kept, overrides=NO_WIDTH)
    torch.testing.assert_close(kept.state_dict(), before, atol=0, rtol=0)


class Viewed(nn.Module):
    """It needs the plain layout, and is wide enough for Winograd's convolution."""

    def __init__(self, channels, classes):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(channels, 128, 8, 8), nn.Conv2d(128, 8, 3, padding=1, bias=False))
        self.head = nn.Linear(128, classes)

    def forward(self, x):
        return self.head(self.layers(x).view(len(x), -1))


def test_a_wide_model_keeps_its_layout():
    assert hsb.run("mnist-cifar", Viewed, overrides=NO_WIDTH | {"lr": 0.001}).counts.sum() == 64


def test_a_class_is_a_factory_and_retraining_it_starts_afresh(monkeypatch, home):
    def interrupt(self, state):
        offer(self, lambda: state() | {"body.weight": np.zeros((4, 4096), np.float32)})  # as other code might leave it
        raise KeyboardInterrupt

    def run():
        return hsb.run("mnist-cifar", Scaled, overrides=NO_WIDTH | {"lr": 0.001}, cache_key="v1", retrain=True)

    expected, offer = run().loss, checkpoints.Checkpoints.offer
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "MIN_INTERVAL", 0)
        patch.setattr(checkpoints.Checkpoints, "offer", interrupt)
        run()
    assert list(home.glob("checkpoints/*.npz"))
    assert run().loss.tolist() == expected.tolist()


def noisy(image, top, rng=None):
    return image // 2 + np.random.default_rng(rng).integers(0, top, image.shape, np.uint8)


@pytest.mark.parametrize(
    "function",
    [
        functools.partial(noisy, top=9),
        lambda image: image // 2 + np.random.randint(0, 9, image.shape, np.uint8),  # noqa: NPY002
        lambda image: image // 2 + random.randrange(99),
        lambda image: image // 2 + torch.randint(9, image.shape, dtype=torch.uint8).numpy(),
    ],
    ids=["partial", "numpy", "random", "torch"],
)
def test_one_seed_gives_one_set_whatever_generator_a_transform_uses(function):
    before = random.getstate(), torch.get_rng_state().tolist()
    first, again = (changed_by(function).build(**TINY)[0].images for _ in range(2))
    assert np.array_equal(first, again)
    assert len(np.unique(first[48:, 0, 0, 0])) > 3
    assert (random.getstate(), torch.get_rng_state().tolist()) == before


def test_a_transform_can_colour_a_digit():
    coupling = changed_by(lambda image: image * np.uint8([1, 0, 0]))
    same, red = coupling.build(**TINY)[1].images.reshape(2, -1, 3, 32, 32)
    assert np.array_equal(same, same[:, :1].repeat(3, 1))
    assert np.array_equal(red, same * np.uint8([1, 0, 0])[:, None, None])
    assert hsb.run(coupling, overrides=TINY).model()(torch.tensor(red)).shape == (32, 4)
