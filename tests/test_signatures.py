"""Every public argument is named, typed and described, and a misspelt one is pointed out."""

import inspect
import re

import pytest

import revelation as rv

OFFERS = {"price": [10, 20] * 50, "bought": [1, 0, 1, 1, 0] * 20, "p": [0.5] * 100}
PRICES = {"price": "price", "bought": "bought"}
GENERAL = {"action": "price", "reward": "bought"}
FUNCTIONS = [name for name in rv.__all__ if inspect.isfunction(getattr(rv, name))]


def prices():
    return rv.read_log(OFFERS, **PRICES)


def general():
    return rv.read_log(OFFERS, **GENERAL, propensity="p")


def declared():
    return rv.processes.bandit_feedback([10, 20]).simulate([0.25] * 4, rows=100)


CALLS = {
    "read_log of prices": lambda **more: rv.read_log(OFFERS, **PRICES, **more),
    "read_log of actions": lambda **more: rv.read_log(OFFERS, **GENERAL, **more),
    "evaluate prices": lambda **more: rv.evaluate(prices(), 10, **more),
    "evaluate actions": lambda **more: rv.evaluate(general(), 10, **more),
    "evaluate a process": lambda **more: rv.evaluate(declared(), 10, **more),
    "fit": lambda **more: rv.fit(prices(), **more),
    "demand_curve": lambda **more: rv.demand_curve(prices(), **more),
    "optimize": lambda **more: rv.optimize(prices(), **more),
    "design": lambda **more: rv.design(prices(), 15, customers=100, **more),
    "sensitivity": lambda **more: rv.sensitivity(rv.evaluate(general(), 10), **more),
}


@pytest.mark.parametrize(
    ("call", "typed", "meant"),
    [
        ("read_log of prices", "propensty", "propensity"),
        ("read_log of actions", "propensty", "propensity"),
        ("read_log of actions", "reward_rnge", "reward_range"),
        ("evaluate prices", "famly", "family"),
        ("evaluate actions", "regresor", "regressor"),
        ("evaluate a process", "pryor", "prior"),
        ("fit", "famly", "family"),
        ("demand_curve", "famly", "family"),
        ("optimize", "famly", "family"),
        ("optimize", "personalized", "personalised"),
        ("design", "famly", "family"),
        ("design", "rehersals", "rehearsals"),
        ("sensitivity", "varients", "variants"),
    ],
)
def test_an_unknown_keyword_is_named_with_the_nearest(call, typed, meant):
    with pytest.raises(rv.InputError) as refusal:
        CALLS[call](**{typed: "p"})
    assert {typed, meant} <= set(re.findall(r"\w+", str(refusal.value)))


@pytest.mark.parametrize("call", CALLS)
def test_a_keyword_like_no_other_is_named(call):
    with pytest.raises(rv.InputError, match="zzyzx"):
        CALLS[call](zzyzx=1)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_is_named_and_typed(name):
    for argument in inspect.signature(getattr(rv, name)).parameters.values():
        assert argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL), argument
        assert argument.annotation is not argument.empty, argument


@pytest.mark.parametrize("name", [*FUNCTIONS, "Process"])
def test_every_argument_is_in_the_docstring(name):
    function = getattr(rv, name)
    words = set(re.findall(r"\w+", inspect.getdoc(function) or ""))
    assert [a for a in inspect.signature(function).parameters if a not in words] == []


def test_the_verbs_are_among_the_functions_checked():
    verbs = {"read_log", "evaluate", "fit", "demand_curve", "optimize", "design", "sensitivity"}
    assert verbs <= set(FUNCTIONS)
