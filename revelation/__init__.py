"""What a new policy would earn: what a log identifies, and what the prior adds.

Names load on first use, so that importing the package imports neither JAX nor SymPy.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from revelation.errors import ConvergenceError, InputError

if TYPE_CHECKING:
    from revelation.decisions.best import optimize as optimize
    from revelation.decisions.experiment import design as design
    from revelation.decisions.robustness import sensitivity as sensitivity
    from revelation.evaluation.bandit_sequence import confidence_sequence as confidence_sequence
    from revelation.evaluation.curve import demand_curve as demand_curve
    from revelation.evaluation.evaluate import evaluate as evaluate
    from revelation.evaluation.fit import fit as fit
    from revelation.evaluation.result import Result as Result
    from revelation.identification import identify as identify
    from revelation.logs.read import read_log as read_log
    from revelation.processes import Process as Process
    from revelation.reporting import report as report
    from revelation.saving import load as load
    from revelation.saving import save as save

# In Jupyter, importing NumPyro asks for ipywidgets, for a progress bar that is never used here.
warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")

_HOMES = {
    "Process": "processes",
    "Result": "evaluation.result",
    "confidence_sequence": "evaluation.bandit_sequence",
    "demand_curve": "evaluation.curve",
    "design": "decisions.experiment",
    "evaluate": "evaluation.evaluate",
    "fit": "evaluation.fit",
    "identify": "identification",
    "load": "saving",
    "optimize": "decisions.best",
    "read_log": "logs.read",
    "report": "reporting",
    "save": "saving",
    "sensitivity": "decisions.robustness",
}
_FOLDERS = {
    "decisions",
    "demand",
    "estimators",
    "identification",
    "logs",
    "processes",
    "proofs",
    "reporting",
}
__all__ = ["ConvergenceError", "InputError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"revelation.{_HOMES[name]}"), name)
    if name in _FOLDERS:
        return import_module(f"revelation.{name}")
    raise AttributeError(f"module 'revelation' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_FOLDERS})
