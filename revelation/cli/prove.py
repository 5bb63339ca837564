"""`revelation prove`."""

from json import dumps
from pathlib import Path
from textwrap import fill, indent


def prove(*names: str, steps: bool = False, json: bool = False) -> int:
    """Check the derivations that the estimators rest on, or your own. Exits with 1 if any fails.

    Parameters
    ----------
    names
        Built-in claims, or Python files to run for their derivations. By default, every claim.
    steps
        Show each derivation, with its assumptions.
    json
        Write the outcome as JSON, and nothing else.
    """
    from revelation.display import printable
    from revelation.proofs import claims, claims_in

    chosen = {} if names else claims()
    for name in names:
        is_path = Path(name).suffix or Path(name).name != name
        chosen |= claims_in(name) if is_path else claims(name)
    outcomes = []
    for claim in chosen.values():
        verdict = claim.check()
        outcomes.append(claim.to_dict(verdict))
        if not json:
            print(printable(f"{verdict.status:<10}{claim.name} ({claim.scope})"))
            body = [repr(claim) if steps else fill(printable(claim.statement), 90)]
            body += [] if verdict else [repr(verdict)]
            print(indent("\n".join(body), " " * 10), flush=True)
    held = sum(outcome["holds"] for outcome in outcomes)
    print(dumps({"claims": outcomes}) if json else f"\n{held} of {len(outcomes)} claims hold.")
    return int(held < len(outcomes))
