import numpy as np
import pytest
from conftest import TINY

import hsb_core as hsb
from hsb_core.training import heads

CUES = np.array(list(np.ndindex(2, 4)))


def features(core, rows=40, seed=0):
    """[cell, row, feature]: a loud shortcut, a core feature of the given strength, and a code for each source image."""
    rng = np.random.default_rng(seed)
    shortcut = np.broadcast_to(9.0 * CUES[:, :1, None], (8, rows, 1))
    image = rng.standard_normal((4, rows, 100))
    image[..., :4] += core * np.eye(4)[:, None]
    return np.concatenate([shortcut, image[CUES[:, 1]]], axis=2)


def test_dfr_finds_the_core_feature_behind_a_shortcut():
    x = features(core=8)
    head = heads.retrain(x, CUES[:, 1], heads.folds(x) % 2 == 1, np.random.default_rng(0))
    assert (head.predict(features(core=8, seed=1)) == CUES[:, 1:]).mean() > 0.97


def test_no_head_scores_an_image_that_it_has_seen():
    """With no core feature a head can only memorise, which would show as accuracy far above chance."""
    x = features(core=0)
    for parity, head in enumerate(heads.cross_retrain(x, CUES[:, 1], np.random.default_rng(0))):
        assert (head.predict(x[:, parity::2]) == CUES[:, 1:]).mean() < 0.4
        assert (head.predict(x[:, 1 - parity :: 2]) == CUES[:, 1:]).mean() > 0.5
    shortcut, core = heads.probe(x, CUES)
    assert shortcut == 100
    assert core < 36
    assert heads.probe(features(core=8), CUES)[1] > 90


@pytest.mark.parametrize(("name", "model"), [("patch-mnist-cifar", "mlp"), ("cifar-baseline", "resnet18")])
def test_analyses_work_on_any_coupling_and_are_stored(name, model, home):
    result = hsb.run(name, model, overrides=TINY | {"test_per_cell": 4})
    after, probes = hsb.dfr(result), hsb.probes(result)
    assert all(np.array_equal(v.counts.sum(-1), result.counts.sum(-1)) for v in after.variants)
    assert list(probes) == list(result.coupling.level_names)
    assert len(probes) == (11 if model == "mlp" else 6)
    next(home.glob("weights/*")).unlink()
    assert np.array_equal(hsb.dfr(result).repaired.counts, after.repaired.counts)
    with pytest.raises(hsb.HSBError, match="retrain=True"):
        result.model()


def test_a_score_has_no_network_to_analyse():
    with pytest.raises(hsb.HSBError, match="needs a trained network"):
        hsb.dfr(hsb.score("cifar-baseline", np.eye(4)))


def test_too_few_images_to_split_are_refused():
    with pytest.raises(hsb.HSBError, match="needs 4"):
        hsb.dfr(hsb.run("mnist-cifar", "mlp", overrides=TINY | {"test_per_cell": 3}))
