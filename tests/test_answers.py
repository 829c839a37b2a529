"""Each page's answer is built here from the published results: its numbers are computed, and its words asserted."""

import re

import numpy as np
import pytest
from answers import Runs, expect_answer, published
from conftest import ROOT

import hsb_core as hsb
from hsb_book import figures, paper
from hsb_book.claims.judging import scorecard
from hsb_core.data.catalog import DU_COUPLED

TOOLS = {"playground", "own_folder"}  # they answer the reader's question, not one of their own


def gate(k):
    return lambda run: run.gates[k - 1]


def orders(runs):
    return set(runs.values(lambda run: run.tree().order))


def after_dfr(runs):
    """Accuracy after each variant of DFR."""
    return runs.mean(lambda run: hsb.dfr(run).repaired.pcs), runs.mean(lambda run: hsb.dfr(run).held_out.pcs)


def overruled(name):
    """A page's runs, which follow the coarse cue to a group and the fine one within it, and their gates."""
    runs = published(name)
    assert orders(runs) == {runs[0].coupling.level_names}
    assert min(runs.values(gate(1))) >= 95
    assert min(runs.values(lambda run: min(run.gates))) >= 80
    return runs, *np.mean(runs.values("gates"), 0)


def ignored(name):
    """A page's runs, which follow the fine cue alone, and their accuracy."""
    runs = published(name)
    assert orders(runs) == {runs[0].coupling.level_names[-1:]}
    assert min(runs.values("pcs")) >= 95
    return runs, runs.mean("pcs")


def test_every_page_has_its_answer_tested():
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").glob("test_*.py"))
    pages = {path.stem for path in ROOT.glob("[bn]*/*.ipynb")}
    assert pages - set(re.findall(r'expect_answer\(\s*"(\w+)"', tests)) == TOOLS


def test_an_answer_fails_on_other_results_and_on_other_runs(monkeypatch):
    for others in (published("fig5")[:1], published("fig15"), published("fig6")):
        monkeypatch.setitem(globals(), "published", lambda name, others=others: Runs(others))
        with pytest.raises(AssertionError):
            test_fig5()


def test_front_page():
    runs, *_ = overruled("index")
    share = runs.mean(lambda run: run.share([1, "truck"], "automobile"))
    text = f"**Show our networks a truck beside the digit 1, and {share:.0f}% of the time they call it an automobile.**"
    expect_answer("index", text, runs)


def test_scorecard():
    findings = scorecard()
    resnet = [f for f in findings if f.model == "resnet18" and f.claim.printed is None]
    slab_findings = [f for f in findings if f.claim.paper == "Gong and Fu"]
    slabs = [f.verdict for f in slab_findings]
    assert [f.claim.text for f in resnet if f.verdict != "holds"] == ["The patch is followed without exception"]
    assert not any(f.profile == "paper" for f in findings if f.model == "resnet18")
    assert slabs.count("holds") > len(slabs) / 2
    assert set(slabs) == {"holds", "mixed", "does not hold"}
    text = """**The papers reproduce in large part: all but one of Du's statements about the ResNet hold for a smaller
    one, and so do most of Gong and Fu's.** The numbers that Du prints are not tested with the
    ResNet that we think the paper used."""
    expect_answer("scorecard", text, [run for finding in resnet + slab_findings for run in finding.runs])


def test_fig1():
    train, _ = hsb.Coupling(["patch"], [0, 1, 2, 3]).build(train_per_class=5)
    assert len(np.unique(train.images, axis=0)) == len(np.unique(train.images[:, 0, ::31, ::31], axis=0)) == 4
    assert set((train.images == 255).mean((1, 2, 3))) == {1 / 4}
    expect_answer("fig1", "**A white corner on black: it never varies, so four pixels tell its four classes apart.**")


def test_fig2():
    for name in DU_COUPLED[:4]:
        train, test = hsb.get_coupling(name).build(train_per_class=4, test_per_cell=2)
        assert [len(set(train.labels[train.cues[:, 0] == coarse])) for coarse in (0, 1)] == [2, 2]
        assert [len(set(test.labels[test.cues[:, 0] == coarse])) for coarse in (0, 1)] == [4, 4]
    text = """**In training, each class of one dataset comes with only two of the other's four classes, so it tells half
    of the answer.**"""
    expect_answer("fig2", text)


def test_fig3():
    runs, first, _ = overruled("fig3")
    text = f"""**Its answers do: {first:.1f}% of them fall in the digit's pair of labels, and the photograph chooses
    within the pair.** That describes what it answers, [not how it gets there](../book/method.md#a-tree-or-a-sum)."""
    expect_answer("fig3", text, runs)


def test_fig4():
    runs = published("fig4")
    strong = [runs.of(name).mean(gate(1)) for name in ("mnist-cifar", "patch-mnist")]
    assert all(orders(runs.of(name)) == {(name.split("-")[1],)} for name in ("cifar-mnist", "mnist-patch"))
    spurious, baseline = runs.of("mnist-cifar"), runs.of("cifar-baseline").mean("pcs")
    assert all(spurious.mean("pcs") + 5 < after < baseline - 5 for after in after_dfr(spurious))
    assert min(strong) > 99
    text = """**Very strong, and only in part: a simpler cue picks the group of labels over 99% of the time, and a new
    last layer wins back less than half of the accuracy that this costs.** Where the label itself is the simpler cue,
    there is no hierarchy."""
    assert max(after_dfr(spurious)) < (spurious.mean("pcs") + baseline) / 2
    expect_answer("fig4", text, runs)


def test_fig5():
    runs, first, _ = overruled("fig5")
    share = runs.mean(lambda run: run.share([1, "truck"], "automobile"))
    text = f"""**Yes: the network names one of the digit's two labels {first:.1f}% of the time, and calls {share:.0f}%
    of the trucks that come with a 1 automobiles.**"""
    expect_answer("fig5", text, runs)


def test_fig6():
    runs, right = ignored("fig6")
    text = f"""**Hardly: the network names the digit {right:.1f}% of the time, although the photograph misleads in half
    the tests.**"""
    expect_answer("fig6", text, runs)


def test_fig7():
    runs, first, _ = overruled("fig7")
    assert max(runs.values(gate(1))) < 99.9
    text = f"**Yes, with a few exceptions: the network names one of the patch's two digits {first:.1f}% of the time.**"
    expect_answer("fig7", text, runs)


def test_fig8():
    runs, right = ignored("fig8")
    assert right == 100
    expect_answer("fig8", "**No: the network names the patch in every test, whichever digit comes with it.**", runs)


def test_fig9():
    runs, first, second, third = overruled("fig9")
    text = f"""**Yes: answers follow the patch {first:.0f}% of the time, the digit {second:.0f}% where it agrees with
    the patch, and the photograph {third:.0f}% where all three agree.**"""
    expect_answer("fig9", text, runs)


def test_fig10():
    runs = published("fig10")
    before, baseline = (runs.of(name).mean("pcs") for name in ("mnist-cifar", "cifar-baseline"))
    low, high = sorted(after_dfr(runs.of("mnist-cifar")))
    assert before + 5 < low <= high < (before + baseline) / 2
    text = f"""**Less than half of the damage: accuracy rises from {before:.1f}% to at most {high:.1f}%, where a network
    that never saw a digit has {baseline:.1f}%.**"""
    expect_answer("fig10", text, runs)


def test_fig11():
    train, _ = hsb.get_coupling("half-inverted-mnist").build(train_per_class=4)
    assert train.images.shape[1] == 1
    assert np.array_equal(train.images[:, 0, 0, 0], np.where(train.labels < 5, 255, 0))
    expect_answer("fig11", "**Yes: here it is the digit's own background, white for 0 to 4 and black for 5 to 9.**")


def test_fig12():
    runs, first, _ = overruled("fig12")
    text = f"**Yes: the network names one of the background's five digits {first:.1f}% of the time.**"
    expect_answer("fig12", text, runs)


def test_fig13():
    runs = published("fig13")
    swaps = [("original", 4, 9), ("inverted", 9, 4), ("original", 3, 5), ("inverted", 5, 3)]
    shares = [np.mean([run.share(cell, called) for run in runs]) for *cell, called in swaps]
    assert min(shares) > 50
    text = f"""**Look-alikes: on the wrong background 4 and 9 trade places, as do 3 and 5, in {min(shares):.0f}% to
    {max(shares):.0f}% of the tests.**"""
    expect_answer("fig13", text, runs)


def pull(runs, corruption, under=None):
    """How often images under a corruption, its own by default, get one of its labels."""
    return runs.mean(lambda run: run.share([under or corruption], *run.coupling.tree[corruption]))


def test_fig14():
    runs = published("fig14")
    noise, blur, fog, brightness = (pull(runs, name) for name in runs[0].coupling.tree if name != "clean")
    assert min(noise, blur, fog) > brightness > 50
    text = f"""**Yes: a noisy photograph gets one of the two labels that had noise in training {noise:.0f}% of the time,
    where 20% would be right.** For blur it is {blur:.0f}%, for fog {fog:.0f}%, and for brightness {brightness:.0f}%."""
    expect_answer("fig14", text, runs)


def test_fig15():
    runs, first, _ = overruled("fig15")
    expect_answer("fig15", f"**Yes: the MLP names one of the digit's two labels {first:.1f}% of the time.**", runs)


def test_fig16():
    runs, right = ignored("fig16")
    text = f"""**Nearly: the MLP names the digit {right:.1f}% of the time, although the photograph misleads in half the
    tests.**"""
    expect_answer("fig16", text, runs)


def test_fig17():
    runs, first, _ = overruled("fig17")
    expect_answer("fig17", f"**Yes: the MLP names one of the patch's two digits {first:.1f}% of the time.**", runs)


def test_fig18():
    runs, right = ignored("fig18")
    assert right == 100
    expect_answer("fig18", "**Yes: the MLP names the patch in every test, whichever digit comes with it.**", runs)


def test_fig19():
    runs, first, second, third = overruled("fig19")
    text = f"""**Yes: the MLP follows the patch {first:.0f}% of the time, the digit {second:.0f}% where it agrees with
    the patch, and the photograph {third:.0f}% where all three agree.**"""
    expect_answer("fig19", text, runs)


def test_fig20():
    runs, first, _ = overruled("fig20")
    text = f"**Yes: the MLP names one of the background's five digits {first:.1f}% of the time.**"
    expect_answer("fig20", text, runs)


def test_fig21():
    runs = published("fig21").of(model="mlp")
    for profile in {run.spec.profile for run in runs}:
        some = runs.of(profile=profile)
        noise, blur, fog, brightness, _ = (pull(some, c) - pull(some, c, "clean") for c in runs[0].coupling.tree)
        assert max(abs(noise), abs(blur)) < 5 < brightness < 50 < fog
    text = """**Only some: the MLP follows fog strongly and brightness weakly, but makes next to no use of noise or
    blur.**"""
    expect_answer("fig21", text, runs)


def test_formation():
    runs = published("formation")

    def formed(run, k):
        return min(step for step, score in run.history.items() if score.gates[k] >= 75)

    delays = np.array(runs.values(lambda run: formed(run, -1) / formed(run, 0)))
    assert delays.min() == 1 < np.median(delays)
    text = f"""**Mostly from the top down: in {sum(delays > 1)} of {len(runs)} runs the network follows the simplest cue
    earlier in training than the photograph, and otherwise both appear at the same check.**"""
    expect_answer("formation", text, runs)


def test_leak():
    runs = published("leak")
    assert min(runs.of(leak=0.01).values(gate(1))) >= 95
    assert orders(runs.of(leak=0.05)) == {("mnist", "cifar10")}
    assert {order[0] for order in orders(runs.of(leak=0.2))} == {"cifar10"}
    one, five = (runs.of(leak=leak).mean(gate(1)) for leak in (0.01, 0.05))
    repaired, unbiased = max(after_dfr(runs.of(leak=0.05))), runs.of(leak=0.5).mean("pcs")
    assert repaired < unbiased - 5
    text = f"""**Not perfect: a digit that is wrong in 1% of the training examples still picks the group {one:.0f}% of
    the time, and one that is wrong in 5% picks it {five:.0f}% of the time.** At 20% the photograph matters more. A 5%
    leak does not rescue a new last layer either: it reaches {repaired:.0f}% accuracy, against {unbiased:.0f}% with no
    shortcut."""
    expect_answer("leak", text, runs)


def test_probes():
    runs = published("probes")
    spurious, baseline = (
        np.mean([hsb.probes(run)["cifar10"] for run in runs.of(name)], 0) for name in ("mnist-cifar", "cifar-baseline")
    )
    lost, never_built = spurious.max() - spurious[-1], baseline[-1] - spurious.max()
    assert 0 < 2 * lost < never_built
    text = f"""**For the most part it is never built: a linear probe reads the photograph's class at best
    {spurious.max():.0f}% of the time in the network that saw digits, against {baseline[-1]:.0f}% in one that did not.**
    Only {lost:.0f} more points are lost between that best stage and the last."""
    expect_answer("probes", text, runs)


def test_cues():
    runs = published("cues")
    ranking = figures.ranking([run for run in runs if run.coupling.name != "one-to-one"])[0].frame
    winners = {frozenset(pair): simpler for *pair, simpler in ranking[["Cue A", "Cue B", "Simpler"]].to_numpy()}
    order = ["patch", "mnist", "cifar10"]
    assert winners == {frozenset([a, b]): a for k, a in enumerate(order) for b in order[k + 1 :]}
    text = "**To this network a corner patch is simpler than a digit, and both are simpler than a photograph.**"
    expect_answer("cues", text, runs)


def test_stems():
    runs, printed = published("stems"), paper.ACCURACIES["Baseline"]["accuracy"]
    small = runs.of("cifar-baseline", model="resnet18", profile="standard").mean("pcs")
    full = runs.of("cifar-baseline", model="resnet18-imagenet-stem", profile="paper").mean("pcs")
    assert full < small < printed
    text = f"""**Probably the one adapted to small images: on the photographs alone it scores {small:.1f}% at a fraction
    of the paper's size, nearer to the paper's {printed}% than the original's {full:.1f}% at full size.**"""
    expect_answer("stems", text, runs)
