"""Published problems, each declared as its paper states it."""

from collections import namedtuple
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy as sp

import revelation as rv

Patient = namedtuple("Patient", "takes outcome")
PAIRS = list(product((0, 1), repeat=2))
TRIAL = rv.Process.from_types(
    actions=[0, 1],
    types=[Patient(t, y) for t in PAIRS for y in PAIRS],
    logging={0: 0.5, 1: 0.5},
    observe=lambda z, p: (p.takes[z], p.outcome[p.takes[z]]),
    reward=None,
)
EFFECT = rv.mean(lambda p: p.outcome[1] - p.outcome[0])


def defies(patient):
    return patient.takes == (1, 0)


def table(control, treated):
    """From counts in the order y0x0, y1x0, y0x1, y1x1."""
    return {(z, s): n for z in (0, 1) for s, n in zip(PAIRS, (control, treated)[z], strict=True)}


VITAMIN_A = table((74, 11514, 0, 0), (34, 2385, 12, 9663))
CONTRADICTION = table((550, 150, 150, 150), (150, 550, 150, 150))


def test_balke_and_pearls_vitamin_a_trial():
    answer = rv.identify(TRIAL, EFFECT, observed=VITAMIN_A)
    assert answer.bounds == pytest.approx((-0.1946, 0.0054), abs=5e-5)
    assert (answer.identified, answer.compatible, answer.violated) == (False, True, None)
    low, high = answer.formulas.low, answer.formulas.high
    assert (type(low), len(low.args), type(high), len(high.args)) == (sp.Max, 8, sp.Min, 8)
    arms = [11588, 12094]
    joint = {s: VITAMIN_A[r[:2]] / arms[r.action] / 2 for r, s in answer.formulas.symbols.items()}
    assert [float(end.subs(joint)) for end in (low, high)] == pytest.approx(answer.bounds)


def test_the_binary_instrument_implies_pearls_inequality_and_nothing_else():
    """For each treatment, Σ over outcomes of the greatest P(treatment, outcome | arm) ≤ 1."""
    pearl = [{TRIAL.record(0, (x, y)): 1, TRIAL.record(1, (x, 1 - y)): 1} for x, y in PAIRS]
    implied = TRIAL.implications()
    assert [(i.relation, i.limit) for i in implied] == [("≤", 1)] * 4
    assert all(weights in [i.weights for i in implied] for weights in pearl)
    assert "P((0, 0) | 0) + P((0, 1) | 1) ≤ 1" in repr(implied)


def test_a_table_that_breaks_it_gets_the_inequality_and_no_bounds():
    answer = rv.identify(TRIAL, EFFECT, observed=CONTRADICTION)
    assert (answer.compatible, answer.bounds) == (False, None)
    assert answer.violated in TRIAL.implications()
    assert "P((0, 0) | 0) + P((0, 1) | 1) ≤ 1, and the left side is 1.1." in repr(answer)
    assert "bounds" not in repr(answer)


def test_tian_and_pearls_probabilities_of_causation():
    Person = namedtuple("Person", "chooses dies")
    study = rv.Process.from_types(
        actions=["control", "treat", "free"],
        types=[Person(x, y) for x in (0, 1) for y in PAIRS],
        logging="uniform",
        observe=lambda a, p: (
            (p.chooses, p.dies[p.chooses]) if a == "free" else p.dies[a == "treat"]
        ),
    )
    deaths = {("treat", 1): 16, ("treat", 0): 984, ("control", 1): 14, ("control", 0): 986}
    deaths |= {("free", s): n for s, n in zip(PAIRS, (972, 28, 998, 2), strict=True)}
    both = rv.mean(lambda p: p.dies == (0, 1))
    necessity = rv.mean(lambda p: not p.dies[0], given=lambda p: p.chooses and p.dies[1])
    assert rv.identify(study, both, observed=deaths).bounds == (0.002, 0.016)
    assert rv.identify(study, necessity, observed=deaths).bounds == (1, 1)


@pytest.mark.parametrize("declared", [True, False])
def test_warners_randomised_response(declared):
    q, share = sp.symbols("q pi")
    survey = rv.Process.from_types(["ask"], [0, 1], "ask", lambda _, t: {t: q, 1 - t: 1 - q})
    survey = survey if declared else rv.processes.randomised_response(q)
    answer = rv.identify(survey, rv.mean(lambda member: member))
    for record, estimate in answer.estimator.items():
        assert sp.cancel(estimate - (record.signal + q - 1) / (2 * q - 1)) == 0
    warner = share * (1 - share) + q * (1 - q) / (2 * q - 1) ** 2
    assert sp.cancel(answer.estimator.variance([1 - share, share]) - warner) == 0
    assert answer.conditions == (sp.Ne(2 * q - 1, 0),)
    assert rv.proofs.unbiasedness(survey, rv.mean(lambda member: member)).check()
    assert not rv.identify(survey.subs(q=0.5), rv.mean(lambda member: member)).identified


@pytest.mark.parametrize("time", [1, 2, 3, 4])
def test_the_least_variance_under_right_censoring_is_greenwoods(time):
    ends, dies = ([Fraction(n, 10) for n in each] for each in ([1, 3, 2, 4], [1, 2, 3, 1, 3]))
    study = rv.processes.right_censoring([1, 2, 3, 4], logging=ends)
    best = rv.identify(study, rv.mean(lambda t: t > time), dies).least_variance
    hazards = [dies[j] / sum(dies[j:]) for j in range(time)]
    at_risk = [sum(dies[j:]) * sum(ends[j:]) for j in range(time)]
    terms = (h / ((1 - h) * r) for h, r in zip(hazards, at_risk, strict=True))
    assert best.variance(dies) == sum(dies[time:]) ** 2 * sum(terms)


def game(losses, signals):
    actions, outcomes = range(len(losses)), range(len(losses[0]))
    return rv.Process.from_types(
        actions, outcomes, 0, lambda a, o: signals[a][o], lambda a, o: -losses[a][o]
    )


@pytest.mark.parametrize(
    ("losses", "signals", "kind"),
    [
        ([[1, 0], [0, 1]], ["--", "ab"], "locally observable"),  # Apple tasting.
        ([[1, 1], [0, 1], [1, 0]], ["ab", "--", "--"], "globally observable"),  # Label efficient.
        ([[1, 0], [0, 1]], ["--", "--"], "hopeless"),
        ([[0, 0], [0, 1]], ["--", "--"], "trivial"),
        ([[0, 0], [0, 0]], ["--", "ab"], "trivial"),
        # The label costs nothing where the two guesses tie, or less than that.
        ([[0.5, 0.5], [0, 1], [1, 0]], ["ab", "--", "--"], "locally observable"),
        ([[0.4, 0.4], [0, 1], [1, 0]], ["ab", "--", "--"], "locally observable"),
        ([[0.6, 0.6], [0, 1], [1, 0]], ["ab", "--", "--"], "globally observable"),
        # Only a duplicate sees; and then neither loss is identified, though their difference is.
        ([[1, 0], [0, 1], [1, 0]], ["--", "--", "ab"], "locally observable"),
        ([[0, 1, 1, 2], [1, 0, 2, 1]], ["abab", "baba"], "locally observable"),
    ],
)
def test_the_classes_of_partial_monitoring(losses, signals, kind):
    assert game(losses, signals).observability() == kind


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_dynamic_pricing_is_only_globally_observable_from_three_prices(count):
    c, prices = sp.Symbol("c"), range(1, count + 1)
    shop = rv.Process.from_types(
        prices, prices, "uniform", lambda p, v: v >= p, lambda p, v: -(v - p if v >= p else c)
    )
    kind = "locally observable" if count == 2 else "globally observable"
    assert {shop.subs(c=loss).observability() for loss in (0.5, 1, 10)} == {kind}
    assert rv.identify(shop, 2, versus=1).estimator.mean(np.eye(count)[0]) == -c
    with pytest.raises(rv.InputError, match="needs numbers, not the symbols c"):
        shop.observability()


def test_with_no_defiers_the_effect_among_compliers_is_walds_ratio():
    late = rv.mean(lambda p: p.outcome[1] - p.outcome[0], given=lambda p: p.takes == (0, 1))
    counts = table((300, 300, 100, 300), (100, 200, 200, 500))
    assert not rv.identify(TRIAL, late).identified
    answer = rv.identify(TRIAL, late, observed=counts, assume=[rv.mean(defies) <= 0])
    wald = (0.7 - 0.6) / (0.7 - 0.4)
    assert answer.identified
    assert answer.bounds == pytest.approx((wald, wald))
    assert answer.estimator.apply(TRIAL.log(counts)) == pytest.approx(wald)

    path = answer.relaxed(limits=[-0.01, 0.05])
    # Each defier who is harmed can take one from the numerator of 0.1.
    assert (path.sign, path.flips_at) == (1, pytest.approx(0.1, abs=1e-7))
    assert path.bounds == [None, pytest.approx((0.05 / 0.35, 0.15 / 0.35))]
    assert "positive until the limit reaches 0.1." in repr(path)


def test_manski_and_peppers_monotone_response_and_selection():
    study = rv.Process.from_types(
        ["look"], list(product((0, 1), PAIRS)), "look", lambda _, t: (t[0], t[1][t[0]])
    )
    counts = {("look", s): n for s, n in zip(PAIRS, (42, 18, 12, 28), strict=True)}
    effect, response = rv.mean(lambda t: t[1][1] - t[1][0]), rv.mean(lambda t: t[1] == (1, 0)) == 0

    def among(chose, treated):
        return rv.mean(lambda t: t[1][treated], given=lambda t: t[0] == chose)

    selection = [among(1, x) >= among(0, x) for x in (0, 1)]
    assert rv.identify(study, effect, observed=counts).bounds == (-0.3, 0.7)
    answer = rv.identify(study, effect, observed=counts, assume=[*selection, response])
    assert answer.bounds == pytest.approx((0, 28 / 40 - 18 / 60))
    with pytest.raises(rv.InputError, match="only where an observed table fixes"):
        rv.identify(study, effect, assume=selection)


def test_the_example_of_the_design():
    answer = rv.identify(TRIAL, EFFECT, observed=VITAMIN_A, assume=[rv.mean(defies) <= 0.01])
    assert answer.bounds == pytest.approx((-0.1946, 0.0054), abs=5e-5)
    assert repr(answer).startswith("Assuming mean(defies) ≤ 0.01.")
    result = rv.evaluate(TRIAL.log(VITAMIN_A), {"effect": EFFECT})
    assert repr(result).startswith("The log puts “effect” between −0.20")
    effect = result["effect"]
    assert (effect.bounds.low, effect.bounds.high) == pytest.approx(answer.bounds)
    assert -0.205 < effect.bounds.lower < effect.value.lower < effect.value.upper < 0.009
    assert (effect.status, effect.lift) == ("bounded", None)
