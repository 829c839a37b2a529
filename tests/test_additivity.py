import numpy as np
import pytest
import torch
from conftest import TINY

import hsb_core as hsb

TREE = hsb.get_coupling("mnist-cifar")


def test_a_sum_has_no_interaction_and_its_terms_get_their_variances():
    rng = np.random.default_rng(0)
    cue, image = rng.normal(size=(2, 5, 1, 1, 4)), 2 * rng.normal(size=(1, 1, 4, 30, 4))
    found = hsb.Additivity(TREE, cue + image + rng.normal(size=(2, 5, 4, 30, 1)))
    of_cue, of_image = ((x - x.mean(-1, keepdims=True)).reshape(-1, 4).var(0).sum() for x in (cue, image))
    assert (found.interaction, found.same_prediction) == (0, 100)
    assert found.cue == pytest.approx(100 * of_cue / (of_cue + of_image))
    assert found.own_cue_margin == pytest.approx(found.other_cue_margin)


def test_a_gate_leaves_the_other_groups_labels_at_chance():
    logits = np.zeros((2, 1, 4, 1, 4))
    logits[0, 0, :2, 0, :2] = logits[1, 0, 2:, 0, 2:] = [[3, -3], [-3, 3]]
    found = hsb.Additivity(TREE, logits)
    assert (found.own_cue_accuracy, found.other_cue_accuracy) == (100, 50)
    assert (found.own_cue_margin, found.other_cue_margin) == (6, 0)
    assert (found.cue, found.image, found.interaction) == (0, 50, 50)


def test_logits_of_another_shape_are_refused():
    with pytest.raises(hsb.HSBError, match="2 groups, cues, 4 labels"):
        hsb.Additivity(TREE, np.zeros((20, 400, 4)))


def test_the_stored_logits_are_the_networks_for_every_digit_with_every_photograph():
    result = hsb.run(TREE, overrides=TINY | {"precision": "fp32"})
    found, test = hsb.additivity(result), result.spec.builder().test().images.reshape(2, 4, 8, 4, 32, 32)
    assert found.logits.shape == (2, 8, 4, 8, 4)
    assert min(found.cue, found.image) > 1
    for group, cue, label, image in [(0, 0, 0, 0), (1, 5, 2, 7), (0, 7, 3, 1)]:
        pair = np.concatenate([test[group, 0, cue, :1], test[0, label, image, 1:]])
        expected = result.model()(torch.tensor(pair[None])).detach()[0]
        np.testing.assert_allclose(found.logits[group, cue, label, image], expected, atol=1e-4)
    assert hsb.load(next(result.path.parent.glob("*additivity*"))).metrics() == found.metrics()
    table = hsb.sweep(TREE, overrides=TINY | {"precision": "fp32"}, analyses="additivity")
    assert table["additivity_interaction"].tolist() == [found.interaction]


@pytest.mark.parametrize("name", ["patch-mnist-cifar", "half-inverted-mnist", "cifar-baseline", "one-to-one"])
def test_any_tree_has_shares_that_add_up(name):
    found = hsb.additivity(hsb.run(name, "mlp", overrides=TINY | {"test_per_cell": 2, "epochs": 1, "width": 16}))
    assert found.cue + found.image + found.interaction == pytest.approx(100)
    assert (found.cue > 0) == (name != "cifar-baseline")
