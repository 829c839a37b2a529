"""The slab pages' answers, built from the published results as in test_answers.py. S is S-randomized accuracy."""

import numpy as np
import pytest
from answers import expect_answer, published

import hsb_core as hsb
from hsb_book.studies import BALANCED, DEFAULT_SIDE
from hsb_core.slabs.recipe import SlabRecipe


def curve(runs, setting):
    """Mean S by the value of a setting, in its order."""
    values = sorted(set(runs.values(lambda run: run.spec.setting(setting))))
    return {value: runs.of(**{setting: value}).mean("s_randomized") for value in values}


def gain_from_balance(runs, dataset):
    by_side = curve(runs.of(dataset), "p_plus")
    return by_side[BALANCED[dataset]] - by_side[DEFAULT_SIDE[dataset]]


def switched(runs):
    """How many use the complex columns alone. All the others must use the simple one."""
    assert all(s < 60 or s > 90 for s in runs.values("s_randomized"))
    return sum(s > 90 for s in runs.values("s_randomized"))


def test_fig1():
    runs = published("slabs_fig1")
    groups = [runs.of(dataset, depth=depth) for dataset in ("lms5", "lms7", "ms57") for depth in (1, 2)]
    s, sc = ([group.mean(name) for group in groups] for name in ("s_randomized", "sc_randomized"))
    assert max(s) < 65 < 85 < min(sc)
    assert not all(runs.values("converged"))
    text = f"""**A simple feature takes few cuts to separate the labels, and networks lean on it: with that one column
    shuffled they score {min(s):.0f}% to {max(s):.0f}%, where 50% is chance.** With all the complex columns shuffled
    they keep {min(sc):.0f}% or more. Some of these runs stop at the authors' step cap."""
    expect_answer("slabs_fig1", text, runs)


def test_fig2():
    runs = published("slabs_fig2")
    (few5, *_, many5), (few7, *_, many7) = (curve(runs.of(dataset), "d").values() for dataset in BALANCED)
    assert max(many5, many7) < 51 < 60 < min(few5, few7)
    text = f"""**No, they hurt: with few complex columns a network scores {min(few5, few7):.0f}% to
    {max(few5, few7):.0f}% when the simple one is shuffled, and with many it falls to chance.**"""
    expect_answer("slabs_fig2", text, runs)


def test_fig3():
    runs = published("slabs_fig3")
    low, high = sorted(gain_from_balance(runs.of(n=50_000), dataset) for dataset in BALANCED)
    first, *_, last = curve(runs.of("lms5", p_plus=DEFAULT_SIDE["lms5"]), "n").values()
    smallest, largest = (runs.of("lms7", n=n).values("s_randomized") for n in (20_000, 500_000))
    helped = sum(np.subtract(largest, smallest) >= 5)
    assert min(low, last - first) >= 5
    assert helped < len(largest)
    assert credits_the_variance_gap()
    text = f"""**Balance helps on both datasets, and more data reliably on only one.** With the simple column shuffled,
    balancing adds {low:.0f} to {high:.0f} points of accuracy. More rows add {last - first:.0f} on `lms5`, but help only
    {helped} of {len(largest)} seeds on `lms7`. Balancing [probably works through a side
    effect](slabs_control.ipynb)."""
    expect_answer("slabs_fig3", text, runs)


def test_fig4():
    runs = published("slabs_fig4")
    gains = {a: [gain_from_balance(runs.of(activation=a), d) for d in BALANCED] for a in ("relu", "tanh", "sigmoid")}
    helped = gains["relu"] + gains["tanh"]
    assert max(gains["sigmoid"]) < 1 < 5 < min(helped)
    unbalancing = []
    for dataset, balanced in BALANCED.items():
        assert not any(runs.of(dataset, activation="sigmoid", p_plus=balanced).values("converged"))
        for activation in gains:
            by_side = curve(runs.of(dataset, activation=activation), "p_plus")
            first, *inner, last = by_side.values()
            assert by_side[balanced] < max(by_side.values())
            if activation != "sigmoid":
                assert min(inner) + 1 < min(first, last)
                unbalancing.append(first - by_side[DEFAULT_SIDE[dataset]])
    assert credits_the_variance_gap()
    text = f"""**It helps with ReLU and tanh but not with sigmoid, and balance is probably not the reason.** With the
    simple column shuffled, those two gain {min(helped):.0f} to {max(helped):.0f} points of accuracy. But their curves
    are U-shaped, so making the rare slabs rarer still gains {min(unbalancing):.0f} to {max(unbalancing):.0f} too;
    the balanced point is never the best; and [our control](slabs_control.ipynb) credits the gap between the labels'
    variances that balancing opens. The balanced sigmoid runs have not converged by the authors' step cap."""
    expect_answer("slabs_fig4", text, runs)


def test_fig5():
    runs = published("slabs_fig5")
    seeds = len(runs.of(n=100_000, noise=0.4))
    small, large = ({z: switched(runs.of(n=n, noise=z)) for z in curve(runs, "noise")} for n in (40_000, 100_000))
    assert [*large.values()] == sorted(large.values())
    first, half, every = (min(noise for noise in large if large[noise] >= count) for count in (1, seeds / 2, seeds))
    assert (large[first], large[half], min(large.values())) == (1, seeds / 2, 0)
    assert all(run.converged == (run.s_randomized > 90) for run in runs)
    text = f"""**With 100,000 rows, one network in {seeds} drops the simple column when {first:.0%} of it is noise, half
    do at {half:.0%}, and all from {every:.0%}.** With 40,000 rows, at most {max(small.values())} of {seeds} do at any
    level. No run ends halfway. Those that keep the column have not converged by the authors' step cap, so longer
    training might move them too."""
    expect_answer("slabs_fig5", text, runs)


def test_fig6():
    data = hsb.slabs.generate("lms5", n=2000, d=2)
    assert np.count_nonzero(np.diff(data.y[data.raw[:, 1].argsort()])) == 4
    feature = SlabRecipe().features()[1]
    assert feature.variance(1) == pytest.approx(feature.variance(-1))
    text = f"""**Five slabs alternate between the two labels, so it takes four cuts to tell them apart.** At the default
    P⁺ both labels have the same variance, {feature.variance(1):.3f}."""
    expect_answer("slabs_fig6", text)


def test_initialization():
    runs = published("slabs_initialization")
    weights, order = runs.of(order_seed=0), runs.of(init_seed=0)
    assert switched(runs) == len(runs)
    assert all(runs.values("converged"))
    spans = [f"{min(steps):,} to {max(steps):,}" for steps in (weights.values("steps"), order.values("steps"))]
    text = f"""**Here luck decides when a network switches, not whether: on the same data, all {len(weights)} sets of
    initial weights lead to the complex columns, and converge after {spans[0]} steps.** So do all {len(order)} batch
    orders, after {spans[1]}. This is one draw of the data at one noise level."""
    expect_answer("slabs_initialization", text, runs)


def effects(runs):
    """What balancing adds to S where it opens a variance gap, and where it closes one."""
    gains = {}
    for run in runs.of(p_plus=BALANCED["lms5"]):
        feature = run.spec.recipe.features()[1]
        opens = abs(feature.variance(1) - feature.variance(-1)) > 0.001
        gains[opens] = gain_from_balance(runs.of(centres=run.spec.recipe.centres), "lms5")
    return gains[True], gains[False]


def credits_the_variance_gap():
    opens, closes = effects(published("slabs_control"))
    return opens > 5 > -5 > closes


def test_control():
    runs = published("slabs_control")
    opens, closes = effects(runs)
    assert credits_the_variance_gap()
    text = f"""**The variance gap: balancing gains {opens:.0f} points where it opens that gap, and loses {-closes:.0f}
    where it closes it.** The points are of accuracy with the simple column shuffled."""
    expect_answer("slabs_control", text, runs)
