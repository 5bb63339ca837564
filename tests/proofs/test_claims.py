import json
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import pytest
import sympy as sp

from revelation.cli.app import main
from revelation.proofs import Step, catalogue, claims, post, pricing
from revelation.proofs.counterexamples import Assignment
from revelation.proofs.language import variables

CLAIMS = claims()
#: Every general derivation, and the first of each claim that is written out for stated sizes.
DERIVATIONS = {
    f"{name} {at}": derivation
    for name, claim in CLAIMS.items()
    for at, derivation in enumerate(claim.derivations)
    if not derivation.sizes or derivation is next(d for d in claim.derivations if d.sizes)
}


def without(derivation, name):
    steps = [replace(s, needs=[n for n in s.needs if n != name]) for s in derivation.steps]
    return replace(derivation, steps=steps)


def assert_refuted(derivation):
    verdict = derivation.check()
    assert verdict.status == "refuted", verdict
    assert f"Step {verdict.step}" in verdict.reason
    assert verdict.counterexample is not None


def test_the_command_proves_every_claim(capsys):
    assert main(["prove", "--json"]) == 0
    outcomes = {claim["name"]: claim for claim in json.loads(capsys.readouterr().out)["claims"]}
    assert outcomes.keys() == CLAIMS.keys()
    assert all(outcome["holds"] is True for outcome in outcomes.values())
    general = {n for n, o in outcomes.items() if o["scope"].startswith("for any number of actions")}
    assert outcomes.keys() - general == {"scavenging-adaptive", "two-contexts"}


def test_a_failed_claim_exits_with_1_and_names_the_step(monkeypatch, capsys):
    (sound,) = post.one_action()
    broken = replace(sound, steps=[*sound.steps[:2], Step(2 * post.VALUE, "doubled")])
    monkeypatch.setitem(catalogue._CLAIMS, "one-action", ("Twice the value.", lambda: [broken]))
    assert main(["prove", "one-action", "doubly-robust", "--steps"]) == 1
    printed = capsys.readouterr().out
    assert "Step 3 (doubled) is false" in " ".join(printed.split())
    assert "Counterexample" in printed
    assert "1 of 2 claims hold" in printed


def test_an_unknown_claim_exits_with_2(capsys):
    assert main(["prove", "everything"]) == 2
    assert "no claim 'everything'" in capsys.readouterr().err


def test_the_help_imports_neither_jax_nor_sympy():
    script = (
        "import sys; from revelation.cli.app import main; main(['prove', '--help']); "
        "sys.exit(bool({'jax', 'sympy'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


#: Assumptions that say what is being claimed, though no step's truth depends on them.
SETTING = {
    ("unlogged-price 3", "moved within its gap"),
    ("unlogged-price 6", "moved within its gap"),
}


@pytest.mark.parametrize(
    ("key", "name"),
    [
        (key, name)
        for key, derivation in DERIVATIONS.items()
        for name in derivation.assumptions
        if any(name in step.needs for step in derivation.steps) and (key, name) not in SETTING
    ],
)
def test_a_derivation_without_one_of_its_assumptions_is_refuted(key, name):
    assert_refuted(without(DERIVATIONS[key], name))


def breakages(line):
    """The line with one indicator dropped, or with one denominator changed."""
    indicators = line.atoms(sp.KroneckerDelta) | {
        entry for entry in line.atoms(sp.Function) if getattr(entry, "binary", False)
    }
    for indicator in sorted(indicators, key=str)[:1]:
        yield "dropped indicator", line.xreplace({indicator: sp.S.One})
    for power in sorted((p for p in line.atoms(sp.Pow) if p.exp < 0), key=str)[:1]:
        yield "wrong denominator", line.xreplace({power: 1 / (1 + power.base)})


def broken(derivation):
    """Each way to break the first line that allows it, and a conclusion that is off."""
    lines, found = derivation.lines, {}
    for at, line in enumerate(lines):
        # A changed side of an inequality can still be true.
        if all(step.relation == "==" for step in derivation.steps[max(at - 1, 0) : at + 1]):
            for how, changed in breakages(line):
                found.setdefault(how, [*lines[:at], changed, *lines[at + 1 :]])
    for how, (start, *rest) in found.items():
        steps = [replace(s, line=line) for s, line in zip(derivation.steps, rest, strict=True)]
        yield how, replace(derivation, start=start, steps=steps)
    *steps, last = derivation.steps
    opposite = {"==": "!=", "!=": "==", "<": ">=", ">": "<=", "<=": ">", ">=": "<"}
    yield (
        "opposite",
        replace(derivation, steps=[*steps, replace(last, relation=opposite[last.relation])]),
    )
    if last.relation == "==":
        off = replace(last, line=lines[-1] + sp.Rational(1, 10**12))
        yield "slightly off", replace(derivation, steps=[*steps, off])


@pytest.mark.parametrize(
    "derivation",
    [
        pytest.param(wrong, id=f"{key}, {how}")
        for key, derivation in DERIVATIONS.items()
        for how, wrong in broken(derivation)
    ],
)
def test_a_broken_derivation_is_refuted(derivation):
    assert_refuted(derivation)


#: Prices 1 to 5, of which 3 is the target and is never logged. Valuation v buys under v.
ELEMENTS = {"a": 3, "below": 2, "above": 4, "b1": 4, "b2": 5, "v0": 1, "v1": 5, "v2": 6}
TABLES = {
    "p": lambda b: Fraction([1, 2, 0, 3, 4][b - 1], 10),
    "buys": lambda v, b: b < v,
    "wins": lambda b, m: b >= m,
    "not_under_a": lambda b: b >= 3,
    "at": lambda c: c + 1,
    "under": lambda c: c,
    **{name: lambda at=at: at for name, at in ELEMENTS.items()},
}


class Market(Assignment):
    """An assignment whose tables are those of real ordered prices, rather than drawn."""

    def __init__(self, **tables):
        super().__init__(0)
        self.tables = TABLES | tables

    def _size(self, domain):
        return 5 if domain == pricing.PRICES else 6

    def value(self, part, scope):
        if part not in scope and (table := self.tables.get(getattr(part, "name", None))):
            return Fraction(table(*(int(self.value(at, scope)) for at in part.args)))
        return super().value(part, scope)


@pytest.mark.parametrize(
    ("key", "names", "tables"),
    [
        ("posted-price-not-computable 0", ["v1", "v2"], {}),
        ("second-price-computable 0", ["order"], {}),
        ("only-ips 0", ["neighbours"], {}),
        ("only-ips 1", ["v0 never buys"], {}),
        ("unlogged-price 1", ["order"], {}),
        ("unlogged-price 4", ["order"], {}),
        (
            "unlogged-price 3",
            ["moved within its gap", "moved to the end"],
            {"moved": lambda v: 3 if v == 4 else v},
        ),
        (
            "unlogged-price 6",
            ["moved within its gap", "moved to the end"],
            {"moved": lambda v: 4 if v == 3 else v},
        ),
    ],
)
def test_what_the_general_proofs_assume_about_order_is_true_of_prices(key, names, tables):
    market = Market(**tables)
    for assumption in map(DERIVATIONS[key].assumptions.get, names):
        for scope in market.scopes(variables(assumption)):
            assert market.holds(assumption.lhs, assumption.rel_op, assumption.rhs, scope)
    # Nothing was left for the assignment to draw.
    assert not market.values
