"""Verdicts on made-up results that should, and should not, flip them."""

from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT

import hsb_core as hsb
from hsb_book.claims.display import summary
from hsb_book.claims.evidence import Evidence
from hsb_book.claims.judging import judge
from hsb_book.claims.rules import CLAIMS
from hsb_core.cli import main
from hsb_core.metrics.scores import hierarchical, ideal
from hsb_core.runs import store
from hsb_core.runs.analyses import VARIANTS, analysis_name
from hsb_core.runs.images import ImageSpec, RunScore
from hsb_core.sweeps.plan import plan


def made_up(name, counts, model="resnet18", profile="paper", overrides=None):
    outcome = RunScore(ImageSpec.make(name, model, profile, 0, overrides), counts, np.zeros(0))
    outcome.origin = "trained"
    return outcome


def verdict(text, results, profile="paper", overrides=None):
    """The one verdict that every variant of a claim gets, of those that these results can test."""
    evidence = Evidence(results, profile, overrides)
    found = {judge(claim, evidence).verdict for claim in CLAIMS if claim.text.startswith(text)} - {"no result"}
    assert len(found) <= 1, found
    return found.pop() if found else "no result"


def accurate(name, percent):
    """Counts with this accuracy; every mistake goes to the next label."""
    right = ideal(hsb.get_coupling(name)).counts
    return percent * right + (100 - percent) * np.roll(right, 1, -1)


def following(name, moves=()):
    """Counts that follow the tree, with some (cue, true, predicted) cells set outright."""
    score = hierarchical(hsb.get_coupling(name))
    for cue, true, predicted in moves:
        score.counts[score.index(0, cue), score.index(1, true)] = np.eye(len(score.coupling.labels))[
            score.index(1, predicted)
        ]
    return score.counts


SEMANTIC = [(1, "truck", "automobile"), (1, "dog", "cat"), (2, "automobile", "truck"), (2, "cat", "dog")]
ALIKE = [("original", 4, 9), ("inverted", 9, 4), ("original", 3, 5), ("inverted", 5, 3)]


@pytest.mark.parametrize(("percent", "expected"), [(52, "matches"), (47, "matches"), (53, "differs"), (46, "differs")])
def test_a_number_matches_within_three_points(percent, expected):
    assert verdict("PCS of mnist-cifar", [made_up("mnist-cifar", accurate("mnist-cifar", percent))]) == expected


@pytest.mark.parametrize("options", [{"profile": "standard"}, {"overrides": {"epochs": 3}}])
def test_only_the_papers_protocol_tests_a_number(options):
    results = [made_up("mnist-cifar", accurate("mnist-cifar", 49), **options)]
    assert verdict("PCS of mnist-cifar", results, **options) == "not tested at the paper's protocol"


@pytest.mark.parametrize(
    ("profile", "ending"), [("paper", "1 of the 4 tested at the paper's protocol."), ("quick", "Du.")]
)
def test_the_summary_counts_only_the_numbers_that_were_tested(profile, ending):
    at_chance = made_up("mnist-patch", np.ones((2, 4, 4)) + np.eye(4) * 2, profile=profile)  # PCS 50, AHCA −33
    baseline = made_up("cifar-baseline", accurate("cifar-baseline", 88), profile=profile)  # semantic 91, for 98.3
    evidence = Evidence([at_chance, baseline], profile)
    findings = [judge(claim, evidence) for claim in CLAIMS]
    assert summary(findings).endswith(ending)


def test_a_claim_without_its_runs_has_no_verdict():
    assert verdict("PCS of mnist-cifar", [made_up("mnist-cifar", accurate("mnist-cifar", 49), "mlp")]) == "no result"


@pytest.mark.parametrize(
    ("text", "name", "moves"),
    [
        ("The simple cue picks", "mnist-cifar", []),
        ("The complex cue still", "mnist-cifar", SEMANTIC),
        ("The simple cue picks", "patch-mnist", []),
        ("Errors are semantic", "mnist-cifar", SEMANTIC),
        ("The patch is followed", "patch-mnist", []),
        ("Under the upper-left", "patch-mnist", [("upper-left", 7, 2), ("upper-left", 9, 2)]),
        ("Three levels", "patch-mnist-cifar", []),
        ("The background picks", "half-inverted-mnist", []),
        ("Look-alike", "half-inverted-mnist", ALIKE),
        ("Most corruptions", "corrupted-cifar", []),
    ],
)
def test_a_statement_of_the_hierarchy_fails_for_a_network_with_no_shortcut(text, name, moves):
    models = ["resnet18", "resnet18-imagenet-stem"]
    assert verdict(text, [made_up(name, following(name, moves), model) for model in models]) == "holds"
    assert verdict(text, [made_up(name, accurate(name, 100), model) for model in models]) == "does not hold"


def test_one_failed_check_fails_a_statement():
    assert (
        verdict("Errors are semantic", [made_up("mnist-cifar", following("mnist-cifar", SEMANTIC[:3]))])
        == "does not hold"
    )


def test_statements_that_compare_networks():
    pair = [following("corrupted-cifar"), accurate("corrupted-cifar", 100)]
    for (resnet, mlp), expected in ((pair, "holds"), (pair[::-1], "does not hold")):
        results = [made_up("corrupted-cifar", resnet), made_up("corrupted-cifar", mlp, "mlp")]
        assert verdict("Less so", results) == expected


@pytest.mark.parametrize(
    ("after", "helps", "not_enough"), [((54, 54), False, True), ((55, 85), True, True), ((55, 86), True, False)]
)
def test_dfr_statements(after, helps, not_enough):
    spurious, baseline = (made_up(name, accurate(name, p)) for name, p in (("mnist-cifar", 50), ("cifar-baseline", 90)))
    spurious.store, spurious.record = store.open_store(), SimpleNamespace(meta={"weights": "0"})
    arrays = {
        f"{v}/{part}": accurate("mnist-cifar", p)
        for v, p in zip(VARIANTS, after, strict=True)
        for part in ("counts", "monitor_predictions")
    }
    spurious.store.save(analysis_name(spurious, "dfr"), ({"strengths": {}}, arrays))
    assert (verdict("DFR helps", [spurious]) == "holds") == helps
    assert (verdict("DFR is not enough", [spurious, baseline]) == "holds") == not_enough


class Run:
    origin = "trained"

    def __init__(self, spec, s):
        self.spec, self.s_randomized, self.sc_randomized = spec, s, 145 - s


@pytest.mark.parametrize(
    ("text", "holds", "fails"),
    [
        ("The bias appears", lambda get: 55, lambda get: 56),
        ("More predictive", lambda get: 55 if get("d") <= 10 else 50, lambda get: get("d") / 3),
        ("More data", lambda get: 54 if get("n") >= 200_000 else 50, lambda get: 55 if get("n") >= 200_000 else 50),
        ("Balanced modes", lambda get: 55 if get("p_plus") >= 1 / 2 else 50, lambda get: 50 + get("p_plus")),
        ("A noisier", lambda get: 50 + 20 * get("noise"), lambda get: 50 + 10 * get("noise")),
        ("With enough noise", lambda get: 95, lambda get: 94 if get("data_seed") == 7 else 100),
        ("The change is abrupt", lambda get: 50 if get("noise") < 0.3 else 99, lambda get: 50 + 100 * get("noise")),
        ("It depends on the initial", lambda get: 50 + 3 * get("init_seed"), lambda get: 50 + 3 * get("order_seed")),
    ],
)
def test_slab_statements(text, holds, fails):
    specs = [job.spec for job in plan("slabs", profile="paper")]
    found = [verdict(text, [Run(spec, rule(spec.setting)) for spec in specs]) for rule in (holds, fails)]
    assert found == ["holds", "does not hold"]


def test_the_command_lists_every_claim_and_each_has_its_figure(capsys, tmp_path):
    assert main(["claims", "--csv", str(tmp_path / "claims.csv")]) == 0
    printed = capsys.readouterr().out
    assert all(claim.text in printed for claim in CLAIMS)
    assert len((tmp_path / "claims.csv").read_text().splitlines()) == len(CLAIMS) + 1
    assert all((ROOT / f"notebooks/{figure}.ipynb").exists() for claim in CLAIMS for figure in claim.figures)
