"""Wrote the files beside it, run as a script with release 0.1.0 (commit 727d605) installed.

Never run it with a later release: users hold files like these.
"""

import hashlib
import json
from pathlib import Path

import logs

import revelation as rv


def pin(name, what, result, **options):
    """Save `what`, and beside it the figures and a digest of the draws of its `result`."""
    path = Path(__file__).with_name(f"{name}.nc")
    rv.save(what, path, **options)
    posterior = result.datatree["posterior"].data_vars
    pinned = {
        "result": result.to_dict(),
        "draws": {
            key: hashlib.sha256(drawn.to_numpy().astype("<f8").tobytes()).hexdigest()
            for key, drawn in posterior.items()
        },
    }
    if hasattr(what, "winners_curse"):
        pinned["result"]["notes"] = [*what.warnings, *result.notes]
        pinned["recommendation"] = what.to_dict()
    text = json.dumps(pinned, indent=1, ensure_ascii=False)
    path.with_suffix(".json").write_text(text + "\n", "utf-8")


result = rv.evaluate(logs.messages(), {"by age": "if(age < 40, 'sms', 'email')", "post": "post"})
pin("general", result, result)

result = rv.evaluate(logs.auctions(), {"two": 2, "three": 3})
pin("process", result, result)

result = rv.evaluate(logs.survey(), {"thirty": 30, "by town": "if(town = 'Ulm', 35, 25)"})
pin("intervals", result, result, rows=True)

result = rv.evaluate(logs.wages(), {"fifteen": 15, "more": 25})
pin("rising", result, result, rows=True)

log = logs.discounts()
fit = rv.fit(log, family="plain")
result = rv.evaluate(log, {"tenth off": "list_price * 0.9", "full": "list_price"}, fit=fit)
pin("fit", fit, result)

found = rv.optimize(logs.shop(), ceiling=60)
pin("recommendation", found, found.result)
