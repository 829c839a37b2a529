from collections import Counter

import numpy as np
import pytest
from torch.utils.data import DataLoader
from trees import random_coupling

import hsb_core as hsb
from hsb_core.data import sample
from hsb_core.data.builder import Builder
from hsb_core.settings import Recipe

MNIST_CIFAR = hsb.get_coupling("mnist-cifar")


def contents(examples, level):
    """The untransformed source images that a set uses at one level."""
    pairs = set(zip(examples.cues[:, level], examples.picks[:, level], strict=True))
    return {examples.pools[level][number][pick].tobytes() for number, pick in pairs}


@pytest.mark.parametrize("seed", range(20))
def test_properties_of_random_couplings(seed):
    coupling = random_coupling(seed)
    train, validation, test = coupling.build(seed=seed, train_per_class=20, test_per_cell=3, validation=0.05)
    named = [tuple(names[c] for names, c in zip(coupling.classes, cues, strict=True)) for cues in train.cues]
    assert Counter(named) == dict.fromkeys(coupling.paths, 19)
    assert [coupling.labels[label] for label in train.labels] == [path[-1] for path in named]
    assert Counter(map(tuple, test.cues)) == dict.fromkeys(np.ndindex(coupling.shape), 3)
    assert len(set(validation.cells)) == coupling.n_cells
    for k, level in enumerate(coupling.levels):
        if level.name in ("mnist", "cifar10"):
            parts = [contents(examples, k) for examples in (train, validation, test)]
            assert len(set.union(*parts)) == sum(map(len, parts))
    rows = np.random.default_rng(seed).permutation(len(test))[:7]
    assert np.array_equal(test.subset(rows).images, test.images[rows])  # whatever the batch


def test_pixels_are_those_of_the_named_classes():
    train, _ = MNIST_CIFAR.build(train_per_class=5)
    assert train.images.shape == (20, 4, 32, 32)
    for image, label in zip(train.images, train.labels, strict=True):
        digit, photo = [(1, 1), (1, 3), (2, 5), (2, 9)][label]
        assert (sample.load("mnist")["train"][digit] == image[:1, 2:30, 2:30]).all((1, 2, 3)).any()
        assert (sample.load("cifar10")["train"][photo] == image[1:]).all((1, 2, 3)).any()


def test_a_class_is_used_up_before_an_image_repeats():
    train, _ = MNIST_CIFAR.build(train_per_class=500)
    assert Counter(Counter(train.picks[train.labels == 0, 0]).values()) == {1: 300, 2: 100}


def test_two_test_cells_differ_only_in_the_cue_that_differs():
    images = MNIST_CIFAR.build(test_per_cell=6)[1].images.reshape(2, 4, 6, 4, 32, 32)
    assert np.array_equal(images[0, :, :, 1:], images[1, :, :, 1:])
    assert np.array_equal(images[:, 0, :, 0], images[:, 3, :, 0])


def test_seeds_draw_other_pairings():
    first, again, other = (MNIST_CIFAR.build(seed=seed) for seed in (0, 0, 1))
    for a, b, c in zip(first, again, other, strict=True):
        assert np.array_equal(a.picks, b.picks)
        assert not np.array_equal(a.picks, c.picks)


def test_the_monitor_set_is_the_first_rows_of_the_test_set():
    builder = Builder(MNIST_CIFAR, Recipe.checked({"data": "sample", "test_per_cell": 130}), 4)
    assert np.array_equal(builder.test().picks.reshape(8, 130, 2)[:, :100].reshape(-1, 2), builder.monitor().picks)


def test_inversion_has_no_black_frame_and_patches_are_quadrants():
    train, _ = hsb.get_coupling("half-inverted-mnist").build(train_per_class=1)
    assert train.images[:, 0, 0, 0].tolist() == [255] * 5 + [0] * 5
    train, _ = hsb.get_coupling("mnist-patch").build(train_per_class=1)
    assert np.array_equal(train.images[:, 1].reshape(4, 2, 16, 2, 16).mean((2, 4)).reshape(4, 4), 255 * np.eye(4))


def test_leak_moves_that_share_to_the_other_coarse_paths():
    coupling = hsb.get_coupling("patch-mnist-cifar")
    train, _ = coupling.build(leak=0.3)
    for leaf, path in enumerate(coupling.leaves):
        seen = Counter(map(tuple, train.cues[train.labels == leaf, :2]))
        assert seen.pop(tuple(path[:2])) == 280
        assert set(seen) == set(coupling.groups()) - {tuple(path[:2])}
        assert min(seen.values()) > 20


def test_stacked_layout_puts_the_levels_top_to_bottom():
    channels, stacked = (MNIST_CIFAR.build(train_per_class=2, layout=x)[0].images for x in ("channels", "stacked"))
    assert stacked.shape == (8, 3, 64, 32)
    assert np.array_equal(stacked[:, :, :32], channels[:, :1].repeat(3, 1))
    assert np.array_equal(stacked[:, :, 32:], channels[:, 1:])


def test_a_dataloader_takes_a_set_and_count_takes_its_predictions():
    _, test = MNIST_CIFAR.build(test_per_cell=3, image_size=16)
    ((images, labels),) = DataLoader(test, batch_size=24)
    assert images.shape == (24, 4, 16, 16)
    assert np.array_equal(images, test.images)
    assert hsb.score(MNIST_CIFAR, test.count(labels)).pcs == 100
    for wrong in (labels[1:], labels + 1, images[:, 0, 0, :4]):
        with pytest.raises(hsb.HSBError, match="redictions"):
            test.count(wrong)


@pytest.mark.parametrize(
    ("levels", "tree", "message"),
    [
        (["mnist", "cifar10"], {1: ["cat"], 2: ["Cat"]}, "'cat' is listed twice"),
        (["mnist", "cifar10"], {1: ["cat"], "1": ["dog"]}, "'1' is listed twice"),
        (["mnist", "cifar10"], {1: ["cta", "dog"]}, "Did you mean 'cat'"),
        (["mnist", "cifar10"], {1: ["cat", 10]}, "Unknown cifar10 class 10"),
        (["mnist", "cifar10"], {-1: ["cat", "dog"]}, "Unknown mnist class -1"),
        (["mnsit", "cifar10"], {1: ["cat"]}, "Did you mean 'mnist'"),
        (["mnist", "cifar10"], {}, "is empty"),
        (["mnist", "cifar10"], {1: ["cat", "dog"], 2: []}, "nothing under 2"),
        (["mnist", "cifar10"], [1, 2], "ragged"),
        (["mnist", "cifar10"], {1: {"cat": ["dog"]}}, "ragged"),
        (["patch", "mnist", "cifar10"], {"upper-left": {1: [0, 1]}, "lower-left": [2]}, "ragged"),
        (["mnist", "inversion"], {1: ["inverted"]}, "put a source last"),
        (["mnist"], [1], "one leaf"),
        (["mnist"], {1, 2}, "no order"),
        ([], {}, "levels must be a list"),
    ],
)
def test_bad_trees_are_refused(levels, tree, message):
    with pytest.raises(hsb.HSBError, match=message):
        hsb.Coupling(levels, tree)
