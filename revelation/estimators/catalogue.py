"""Every estimator. A result holds those that apply to its log, in this order."""

from revelation.estimators.betting import Betting
from revelation.estimators.clipped import Clipped
from revelation.estimators.direct import Direct
from revelation.estimators.doubly_robust import DoublyRobust
from revelation.estimators.estimator import Estimator
from revelation.estimators.ips import Ips
from revelation.estimators.revelation_weighted import RevelationWeighted
from revelation.estimators.scavenging import AdaptiveScavenging, Scavenging
from revelation.estimators.shrunk import Shrunk
from revelation.estimators.snips import Snips
from revelation.estimators.switch import Switch
from revelation.estimators.thresholded import Thresholded
from revelation.estimators.unbiased import Unbiased

ESTIMATORS: list[type[Estimator]] = [
    Ips,
    Snips,
    DoublyRobust,
    RevelationWeighted,
    Unbiased,
    Clipped,
    Direct,
    Shrunk,
    Switch,
    Betting,
    Scavenging,
    AdaptiveScavenging,
    Thresholded,
]
