"""`revelation prove`."""

from json import dumps
from textwrap import fill, indent


def prove(*names: str, steps: bool = False, json: bool = False) -> int:
    """Check the derivations that the estimators rest on. Exits with 1 if any fails.

    Parameters
    ----------
    names
        The claims to check. By default, all of them.
    steps
        Show each derivation, with its assumptions.
    json
        Write the outcome as JSON, and nothing else.
    """
    from revelation.proofs import claims

    outcomes = []
    for claim in claims(*names).values():
        verdict = claim.check()
        outcomes.append(claim.to_dict(verdict))
        if not json:
            print(f"{verdict.status:<10}{claim.name} ({claim.scope})")
            body = [repr(claim) if steps else fill(claim.statement, 90)]
            body += [] if verdict else [repr(verdict)]
            print(indent("\n".join(body), " " * 10), flush=True)
    held = sum(outcome["holds"] for outcome in outcomes)
    print(dumps({"claims": outcomes}) if json else f"\n{held} of {len(outcomes)} claims hold.")
    return int(held < len(outcomes))
