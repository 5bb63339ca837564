import json
import subprocess
import sys
from dataclasses import replace

import pytest
import sympy as sp

from revelation.cli.app import main
from revelation.proofs import Step, catalogue, claims, post
from revelation.proofs.written import If, plain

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


@pytest.mark.parametrize(
    ("key", "name"),
    [
        (key, name)
        for key, derivation in DERIVATIONS.items()
        for name in derivation.assumptions
        if any(name in step.needs for step in derivation.steps)
    ],
)
def test_a_derivation_without_one_of_its_assumptions_is_refuted(key, name):
    assert_refuted(without(DERIVATIONS[key], name))


def breakages(line):
    """The line with one indicator dropped, or with one denominator changed."""
    line = plain(line)
    indicators = line.atoms(sp.KroneckerDelta, If) | {
        entry for entry in line.atoms(sp.Function) if getattr(entry, "binary", False)
    }
    # A line that is itself an indicator is said to be 1, whatever is inside it.
    for indicator in sorted(indicators if line not in indicators else [], key=str)[:1]:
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
    denied = replace(last, relation=opposite[last.relation], needs=list(derivation.assumptions))
    yield "opposite", replace(derivation, start=lines[-2], steps=[denied])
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
