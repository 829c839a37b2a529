import itertools
import math

import numpy as np
import pytest
from trees import random_coupling

import hsb_core as hsb
from hsb_book.paper import CATEGORIES
from hsb_core.metrics.scores import hierarchical, ideal

ONE = [[95, 5, 0, 0], [5, 95, 0, 0], [5, 85, 10, 0], [80, 10, 0, 10]]  # the book's worked example
WORKED = np.array([ONE, np.flip(ONE)])


def test_worked_example():
    score = hsb.score("mnist-cifar", WORKED)
    assert (score.ahca, score.pcs, score.gates, score.worst_group) == (77.5, 52.5, (95, 95), 10)
    assert score.semantic(CATEGORIES) == (95 + 95 + 95 + 90) / 4
    assert score.share([1, "dog"], "cat") == 85
    assert score.share(["2", None], "dog", "truck") == 95


@pytest.mark.parametrize(
    ("name", "zero"),
    [("mnist-cifar", 0), ("half-inverted-mnist", 37.5), ("corrupted-cifar", -60), ("patch-mnist-cifar", -50)],
)
def test_a_perfect_classifier(name, zero):
    score = ideal(hsb.get_coupling(name))
    assert (score.ahca, score.ahca_reference, score.pcs, score.worst_group) == (zero, zero, 100, 100)


def test_a_fixed_label_for_each_group_fools_ahca_but_not_the_last_gate():
    counts = np.zeros((2, 4, 4), int)
    counts[0, :, 0] = counts[1, :, 2] = 7
    score = hsb.score("mnist-cifar", counts)
    assert (score.ahca, score.gates) == (100, (100, 50))


@pytest.mark.parametrize("name", ["cifar-baseline", "one-to-one"])
def test_ahca_is_undefined_without_groups(name):
    assert math.isnan(ideal(hsb.get_coupling(name)).ahca)


@pytest.mark.parametrize("seed", range(25))
def test_metrics_match_a_count_of_single_examples(seed):
    coupling, rng = random_coupling(seed), np.random.default_rng(seed)
    labels, paths = coupling.labels, coupling.paths
    examples = {cell: rng.choice(labels, 9).tolist() for cell in itertools.product(*coupling.classes)}
    counts = [[predicted.count(label) for label in labels] for predicted in examples.values()]
    score = hsb.score(coupling, np.reshape(counts, (*coupling.shape, -1)))
    coarse = {path[:-1] for path in paths}
    hca, right = [], []
    for cue, label in itertools.product(coarse, labels):
        predicted, group = examples[(*cue, label)], [path[-1] for path in paths if path[:-1] == cue]
        right.append(predicted.count(label) / 9)
        if len(group) > 1:
            hca.append((max(map(predicted.count, group)) / 9 - 1 / len(group)) / (1 - 1 / len(group)))
    gates = []
    for k in range(1, len(coupling.levels) + 1):
        under = {cell: [path[-1] for path in paths if path[:k] == cell[:k]] for cell in examples}
        gates.append(np.mean([p in under[cell] for cell in examples if under[cell] for p in examples[cell]]))
    assert score.ahca == pytest.approx(100 * np.mean(hca) if hca and len(coarse) > 1 else math.nan, nan_ok=True)
    assert score.pcs == pytest.approx(100 * np.mean(right))
    assert score.gates == pytest.approx(100 * np.array(gates))
    assert score.worst_group == pytest.approx(min(100 * p.count(cell[-1]) / 9 for cell, p in examples.items()))


def test_tree_of_the_worked_example():
    tree = hsb.score("mnist-cifar", 10 * WORKED).tree()
    assert tree.order == ("mnist", "cifar10")
    one, _ = tree.root.children
    assert (one.labels, one.shares) == (("automobile", "cat"), {"1": 95})
    assert one.children[1].labels == ("cat",)
    assert one.children[1].shares == pytest.approx({"cat": 95, "dog": 100 * 85 / 90})


def test_tree_is_ordered_by_the_counts_and_drops_an_unused_level():
    coupling = hsb.get_coupling("cifar-mnist")
    assert hsb.score(coupling, 100 * ideal(coupling).counts).tree().order == ("mnist",)


def test_tree_of_three_levels():
    coupling = hsb.get_coupling("patch-mnist-cifar")
    counts = hierarchical(coupling).counts
    assert hsb.score(coupling, 1000 * counts // counts.sum(-1, keepdims=True)).tree().order == coupling.level_names


def test_labels_that_a_model_guesses_between_stay_together():
    counts = np.zeros((2, 4, 4), int)
    counts[0, :, :2] = counts[1, :, 2:] = [505, 495]
    tree = hsb.score("mnist-cifar", counts).tree()
    assert [(node.labels, node.shares) for node in tree.root.children] == [
        (("automobile", "cat"), {"1": 100}),
        (("dog", "truck"), {"2": 100}),
    ]


def test_unequal_cells_give_the_tree_of_equal_ones():
    ignoring = np.broadcast_to(7 + 72 * np.eye(4, dtype=int), (2, 4, 4))
    weights = np.array([[95, 95, 5, 5], [5, 5, 95, 95]])[..., None]
    assert hsb.score("mnist-cifar", ignoring * weights).tree().order == ("cifar10",)
    assert repr(hsb.score("mnist-cifar", WORKED * weights).tree()) == repr(hsb.score("mnist-cifar", 10 * WORKED).tree())


def test_guessing_gives_an_empty_tree():
    counts = np.random.default_rng(0).multinomial(20, [0.25] * 4, (2, 4))
    assert hsb.score("mnist-cifar", counts).tree().order == ()


def test_two_equally_used_cues_are_a_near_tie():
    counts = [[[100, 0], [50, 50]], [[50, 50], [0, 100]]]
    assert hsb.score("one-to-one", counts).tree().splits[0].near_tie


@pytest.mark.parametrize("counts", [np.ones((4, 4)), np.zeros((2, 4, 4)), -np.ones((2, 4, 4))])
def test_wrong_counts_are_refused(counts):
    with pytest.raises(hsb.HSBError, match="Counts"):
        hsb.score("mnist-cifar", counts)
