"""Verdicts on made-up results that should, and should not, flip them."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from answers import published
from conftest import ROOT

import hsb_core as hsb
from hsb_book.claims.display import summary, verdicts
from hsb_book.claims.evidence import Evidence
from hsb_book.claims.judging import CAPPED, judge, matches, scorecard
from hsb_book.claims.rules import CLAIMS
from hsb_core.cli import main
from hsb_core.metrics.scores import hierarchical, ideal
from hsb_core.runs import store
from hsb_core.runs.analyses import VARIANTS, analysis_name
from hsb_core.runs.images import ImageSpec, RunScore
from hsb_core.sweeps.plan import plan


def made_up(name, counts, model="resnet18", profile="paper", overrides=None, seed=0):
    outcome = RunScore(ImageSpec.make(name, model, profile, seed, overrides), counts, np.zeros(0))
    outcome.origin = "trained"
    return outcome


def verdict(text, results, profile="paper", overrides=None):
    """The one verdict that every variant of a claim gets, of those that these results can test."""
    evidence = Evidence(results, profile, overrides)
    found = {judge(claim, evidence).verdict for claim in CLAIMS if claim.text.startswith(text)} - {"no result"}
    assert len(found) <= 1, found
    return found.pop() if found else "no result"


def row(text, variant, results):
    (claim,) = (claim for claim in CLAIMS if claim.text.startswith(text) and claim.variant == variant)
    shown = verdicts([judge(claim, Evidence(results, "paper"))]).frame.iloc[0]
    return shown["verdict"], shown["detail"]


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
    ("ours", "printed", "expected"),
    [
        (96.6, 98.3, True),  # twice the errors
        (96.5, 98.3, False),
        (99.15, 98.3, True),  # half the errors
        (99.2, 98.3, False),
        (99.5, 100, True),  # half a point
        (99.4, 100, False),
        (90.6, 93.65, False),  # a like error rate does not excuse more than three points
    ],
)
def test_near_the_ceiling_the_error_rates_must_be_alike(ours, printed, expected):
    assert matches(ours, printed) == expected


def test_a_tally_names_its_runs_and_never_adds_stems_or_profiles():
    def baseline(percent, *given, seed=0):
        return made_up("cifar-baseline", accurate("cifar-baseline", percent), *given, seed=seed)

    full = Evidence([baseline(88, "resnet18-imagenet-stem")], "paper")  # its semantic accuracy is 94, for 98.3
    small = Evidence([baseline(88, "resnet18", "quick", seed=seed) for seed in (0, 1)], "quick")
    assert summary([judge(claim, full, small) for claim in CLAIMS]).splitlines() == [
        "- Du (resnet18, quick profile, 2 seeds). Printed numbers: 2 of 2 are not tested at the paper's protocol.",
        "- Du (resnet18-imagenet-stem, paper profile, 1 seed). Printed numbers: 1 of 2 matches, 1 differs.",
    ]
    both = Evidence([*full.results, baseline(50)], "paper")
    assert summary([judge(claim, both) for claim in CLAIMS]).splitlines()[0] == (
        "- Du (resnet18, paper profile, 1 seed). Printed numbers: 2 of 2 differ."
    )


@pytest.mark.parametrize(
    ("percents", "expected", "detail"),
    [
        ((95, 99, 99), "holds", ""),
        ((94, 99, 99), "mixed", "holds in 2 of 3 seeds"),
        ((80, 80, 99), "mixed", "holds in 1 of 3 seeds"),
        ((94, 94, 94), "does not hold", ""),
    ],
)
def test_a_statement_is_mixed_where_the_seeds_disagree(percents, expected, detail):
    results = [made_up("cifar-mnist", accurate("cifar-mnist", p), seed=seed) for seed, p in enumerate(percents)]
    assert row("A fully predictive", "cifar-mnist, resnet18", results) == (expected, detail)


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

    def __init__(self, spec, s, converged=True, steps=1000):
        self.spec, self.s_randomized, self.sc_randomized = spec, s, 145 - s
        self.converged, self.steps = converged, steps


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


@pytest.mark.parametrize(
    ("text", "variant", "study", "cap", "at_the_cap"),
    [
        ("The bias appears", "lms7, as printed", "defaults", 250_000, "holds"),
        ("The bias appears", "ms57, as coded", "defaults", 100_000, "holds"),
        ("More predictive", "lms7", "dimensions", 250_000, "does not hold"),
        ("More data", "lms7", "sizes", 80_000, "holds"),
        ("Balanced modes", "lms5, sigmoid", "sides", 250_000, "does not hold"),
        ("The change is abrupt", "ms57", "noise", 100_000, "holds"),
        ("It depends on the initial", "ms57", "initialization", 100_000, "does not hold"),
    ],
)
def test_a_run_that_stops_before_the_authors_cap_decides_nothing(text, variant, study, cap, at_the_cap):
    specs = [job.spec for job in plan(f"slabs-{study}", profile="paper")]
    found = [row(text, variant, [Run(spec, 50, False, steps) for spec in specs])[0] for steps in (cap - 1, cap)]
    assert found == [CAPPED, at_the_cap]


def test_only_the_runs_that_a_test_reads_can_leave_it_untested():
    def with_capped(noise):
        specs = [job.spec for job in plan("slabs-noise", profile="paper")]
        runs = [
            Run(s, 50 + 100 * s.recipe.noise * (s.seed == 0), (s.recipe.noise, s.seed) != (noise, 3)) for s in specs
        ]
        return row("A noisier", "40,000 rows", runs)

    assert with_capped(0.25) == ("mixed", "holds in 1 of 8 seeds")
    assert with_capped(0.4) == (CAPPED, "1 of 16 runs stopped at our cap, where the test passes in 1 of 8 seeds")


def test_each_row_of_the_scorecard_links_to_one_row_of_a_page_that_shows_claims():
    findings = scorecard()
    links = re.findall(r'href="./(\w+).html#([\w-]+)"', verdicts(findings, links=".")._repr_html_())
    assert len(set(links)) == len(CLAIMS)
    for name in {figure for claim in CLAIMS for figure in claim.figures}:
        assert "page.claims()" in (ROOT / f"notebooks/{name}.ipynb").read_text(encoding="utf-8"), name
    for name in dict(links):
        page, shown = hsb.Page(name), []
        page.record(published(name))
        page.show = lambda _, table, shown=shown: shown.append(table._repr_html_())
        page.claims()
        targets = re.findall(r'<tr id="([\w-]+)"', "".join(shown))
        assert {anchor for figure, anchor in links if figure == name} <= set(targets), name


def test_the_command_lists_every_claim_and_each_has_its_figure(capsys, tmp_path):
    assert main(["claims", "--csv", str(tmp_path / "claims.csv")]) == 0
    printed = capsys.readouterr().out
    assert all(claim.text in printed for claim in CLAIMS)
    assert len((tmp_path / "claims.csv").read_text().splitlines()) == len(CLAIMS) + 1
    assert all((ROOT / f"notebooks/{figure}.ipynb").exists() for claim in CLAIMS for figure in claim.figures)
