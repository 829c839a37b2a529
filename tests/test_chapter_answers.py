"""The answers of the chapters on pairings, methods, pretrained networks and additivity."""

import math

from answers import Runs, expect_answer, published

import hsb_core as hsb
from hsb_book.studies import published_pairings
from hsb_core.settings import METHODS


def test_pairings():
    runs, paper = Runs(published_pairings()), hsb.run_all("mnist-cifar", published=True)[0]
    gates, ahca = runs.values(lambda run: run.gates[0]), runs.values("ahca")
    higher = sum(value > paper.ahca for value in ahca)
    assert min(gates) > 90
    assert max(ahca) - min(ahca) > 30
    assert higher < len(runs) / 10
    text = (
        f"**Not for the shortcut, but for its score: on each of {len(runs)} maps the digit picks the pair of labels at "
        f"least {int(min(gates))}% of the time, while AHCA runs from {min(ahca):.0f} to {max(ahca):.0f}.** The paper's "
        f"map, at {paper.ahca:.0f}, is among the highest."
    )
    expect_answer("pairings", text, runs)


def test_additivity():
    runs = published("additivity")
    resnet, mlp = (Runs(map(hsb.additivity, runs.of("mnist-cifar", model=model))) for model in ("resnet18", "mlp"))
    for found in (*resnet, *mlp):
        assert found.own_cue_accuracy - found.other_cue_accuracy < found.other_cue_accuracy - 50
        assert found.other_cue_margin < 0.8 * found.own_cue_margin
    kept = [100 * each.mean(lambda x: x.other_cue_margin / x.own_cue_margin) for each in (resnet, mlp)]
    text = (
        "**Nearer to a sum: even under the wrong digit, the ResNet tells a pair's two labels apart "
        f"{resnet.mean('other_cue_accuracy'):.0f}% of the time, where a tree would guess.** It is not quite a sum, "
        f"since it does so with {kept[0]:.0f}% of its usual margin, and the MLP with {kept[1]:.0f}%."
    )
    expect_answer("additivity", text, runs)


def test_methods():
    runs = published("methods")
    trained, baseline = runs.of("mnist-cifar"), runs.of("cifar-baseline").mean("worst_group")
    worst = {method: trained.of(method=method).mean("worst_group") for method in METHODS}
    repaired = trained.of(method="erm").mean(lambda run: hsb.dfr(run).repaired.worst_group)
    best = max(worst.values())
    at_end = max(trained.of(method=method).mean(lambda run: run.worst_group_by_epoch[-1]) for method in METHODS)
    assert 2 * max(worst["erm"], at_end) < best < repaired < baseline
    assert all(run.epoch < len(run.loss) / 2 for run in trained.of(method=max(worst, key=worst.get)))
    text = (
        f"**Partly, and only if it stops early: with the best of the methods the hardest group is {best:.0f}% right, "
        f"against {worst['erm']:.0f}% with plain training and {baseline:.0f}% for a network that never saw a digit.** "
        f"Trained to the end, no method passes {math.ceil(at_end)}% on the validation set. "
        f"A new last layer, fitted on unbiased data, reaches {repaired:.0f}%."
    )
    expect_answer("methods", text, runs)


def test_pretrained():
    def follows_digit(run):
        pairs = {1: ("automobile", "cat"), 2: ("dog", "truck")}
        return sum(run.share([digit, label], *pairs[digit]) for digit in pairs for label in pairs[3 - digit]) / 4

    runs = published("pretrained")
    models = ("hf:facebook/dinov2-small", "hf:timm/resnet18.a1_in1k", "resnet18")
    dino, imagenet, ours = (runs.of(model=model).mean(follows_digit) for model in models)
    assert dino < 25 < 50 < imagenet < ours
    text = (
        f"**One of two does: where digit and photograph disagree, a frozen ImageNet ResNet follows the digit "
        f"{imagenet:.0f}% of the time, and a frozen DINOv2 only {dino:.0f}%.** "
        f"A ResNet trained from nothing follows it {ours:.0f}% of the time."
    )
    expect_answer("pretrained", text, runs)
