"""What a process's logs can identify: exact verdicts, estimators, witnesses and sharp bounds."""

from revelation.identification.answer import Identification, identify
from revelation.identification.estimator import Estimator, PlugIn
from revelation.identification.review import Review, check_estimator, inclusion_estimator

__all__ = [
    "Estimator",
    "Identification",
    "PlugIn",
    "Review",
    "check_estimator",
    "identify",
    "inclusion_estimator",
]
