"""General logs beside Open Bandit Pipeline and vw-estimators: answers, time and intervals.

    python -m benchmarks.general_peers --peers PEERS/bin/python

The peers' half of this file runs in their interpreter, on the same seeded logs. Times are printed
as wall seconds (CPU seconds), and intervals as coverage (mean width).
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from collections import defaultdict

import numpy as np

from benchmarks.general_logs import save, score, softmax_log

ACTIONS, FEATURES = 10, [f"x{i}" for i in range(5)]
SHRINKAGE, SWITCH = 50.0, 20.0
#: Rows, the logging policy's sharpness, and the shift in the rewards' log odds.
SETTINGS = {
    "100 rows, light weights": (100, 0.3, 0.0),
    "100 rows, heavy weights": (100, 1.5, 0.0),
    "2,000 rows, light weights": (2000, 0.3, 0.0),
    "2,000 rows, heavy weights": (2000, 1.5, 0.0),
    "2,000 rows, rare rewards": (2000, 0.3, -5.5),
}


def timed(work, repeats):
    """The least wall and CPU seconds of a few runs."""
    spent = []
    for _ in range(repeats):
        start = np.array([time.perf_counter(), time.process_time()])
        work()
        spent.append(np.array([time.perf_counter(), time.process_time()]) - start)
    return dict(zip(("wall", "cpu"), np.min(spent, axis=0).round(3), strict=True))


def fixed_case():
    """A log, a random policy and a reward model's predictions, all given to both sides."""
    random = np.random.default_rng(1)
    policy, predictions = random.dirichlet(np.ones(ACTIONS), 5000), random.random((5000, ACTIONS))
    return softmax_log(5000, ACTIONS, 0.7, 0)[0], policy, predictions


def feedback(columns, features=()):
    context = np.column_stack([columns[name] for name in features]) if features else None
    return {
        "n_rounds": len(columns["action"]),
        "n_actions": ACTIONS,
        "action": columns["action"],
        "reward": columns["reward"],
        "pscore": columns["propensity"],
        "position": None,
        "context": context,
    }


def each_log(seeds):
    for name, (rows, sharpness, rate) in SETTINGS.items():
        for seed in range(seeds):
            yield name, softmax_log(rows, ACTIONS, sharpness, seed, rate)[0]


def ours(rows, seeds):
    import revelation as rv

    def run(columns, features=(), policy=None, **options):
        policy = columns["target"] if policy is None else policy
        return rv.evaluate(rv.read_log(feedback(columns, features)), {"p": policy}, **options)["p"]

    columns, policy, predictions = fixed_case()
    found = run(columns, (), policy, predictions=predictions, shrinkage=SHRINKAGE, switch=SWITCH)
    points = {name: estimate.estimate for name, estimate in found.estimators.items()}
    points["sndr"] = found.value.estimate
    big = softmax_log(rows, ACTIONS, 0.3, 0)[0]
    times = {"plain": timed(lambda: run(big), 5), "modelled": timed(lambda: run(big, FEATURES), 2)}
    intervals, bounded = defaultdict(lambda: defaultdict(list)), defaultdict(float)
    for name, columns in each_log(seeds):
        found = run(columns)
        bounded[name] += (found.status == "bounded") / seeds
        betting = found.estimators["betting"] or found.value
        for method, estimate in {"value": found.value, "betting": betting}.items():
            intervals[name][method].append((estimate.lower, estimate.upper))
    return {
        "points": points,
        "times": times,
        "intervals": intervals,
        "bounded": bounded,
    }


def theirs(rows, seeds):
    from estimators import bandits
    from estimators.bandits import clopper_pearson, cressieread, cs, gaussian, ips, snips
    from obp import ope
    from sklearn.linear_model import Ridge

    def vw(columns, chance, methods):
        examples = (columns["propensity"].tolist(), columns["reward"].tolist(), chance.tolist())
        for method in methods:
            add = method.add_example
            for example in zip(*examples, strict=True):
                add(*example)
        return [method.get() for method in methods]

    def matches(columns):
        return (columns["action"] == columns["target"]).astype(float)

    def obp_methods():
        return {
            "ips": ope.InverseProbabilityWeighting(),
            "snips": ope.SelfNormalizedInverseProbabilityWeighting(),
            "direct": ope.DirectMethod(),
            "dr": ope.DoublyRobust(),
            "dr_shrunk": ope.DoublyRobustWithShrinkage(lambda_=SHRINKAGE),
            "dr_switch": ope.SwitchDoublyRobust(lambda_=SWITCH),
            "sndr": ope.SelfNormalizedDoublyRobust(),
        }

    def obp(columns, modelled):
        log, predictions = feedback(columns, FEATURES), None
        if modelled:
            model = ope.RegressionModel(base_model=Ridge(), n_actions=ACTIONS)
            predictions = model.fit_predict(log["context"], log["action"], log["reward"], n_folds=5)
        methods = list(obp_methods().values())[: None if modelled else 2]
        policy = np.eye(ACTIONS)[columns["target"]][:, :, None]
        evaluation = ope.OffPolicyEvaluation(log, methods)
        return evaluation.estimate_intervals(policy, predictions, random_state=0)

    columns, policy, predictions = fixed_case()
    methods = obp_methods()
    values = ope.OffPolicyEvaluation(feedback(columns), list(methods.values()))
    values = values.estimate_policy_values(policy[:, :, None], predictions[:, :, None])
    points = {f"obp {name}": values[method.estimator_name] for name, method in methods.items()}
    chance = policy[np.arange(len(policy)), columns["action"]]
    points["vw ips"], points["vw snips"] = vw(columns, chance, [ips.Estimator(), snips.Estimator()])

    def vw_all(big, *intervals):
        vw(big, matches(big), [ips.Estimator(), snips.Estimator(), *intervals])

    big = softmax_log(rows, ACTIONS, 0.3, 0)[0]
    times = {
        "obp: IPS and SNIPS, bootstrap": ("plain", timed(lambda: obp(big, False), 1)),
        "obp: all seven, ridge on 5 folds": ("modelled", timed(lambda: obp(big, True), 1)),
        "vw: IPS and SNIPS, Gaussian": (
            "plain",
            timed(lambda: vw_all(big, gaussian.Interval()), 5),
        ),
        "vw: IPS and SNIPS, Cressie-Read and sequence": (
            "plain",
            timed(lambda: vw_all(big, cressieread.Interval(), cs.Interval()), 1),
        ),
    }
    intervals = defaultdict(lambda: defaultdict(list))
    for name, columns in each_log(seeds):
        for method, ends in obp(columns, False).items():
            intervals[name][f"obp {method}"].append(list(ends.values())[1:])
        for module in (gaussian, clopper_pearson, cressieread, cs):
            [ends] = vw(columns, matches(columns), [module.Interval()])
            method = module.__name__.removeprefix(f"{bandits.__name__}.")
            intervals[name][f"vw {method}"].append([0, 1] if None in ends else ends)
    return {"points": points, "times": times, "intervals": intervals}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="the Python that has obp and vw-estimators")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.as_peer:
        warnings.simplefilter("ignore")
        return print(json.dumps(theirs(flags.rows, flags.seeds)))
    if not flags.peers:
        parser.error("--peers is needed")
    command = [flags.peers, "-m", "benchmarks.general_peers", "--as-peer", *sys.argv[1:]]
    peer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    own = ours(flags.rows, flags.seeds)
    times, intervals = {}, defaultdict(dict)
    for name, (kind, spent) in peer["times"].items():
        ratios = {k: round(spent[k] / own["times"][kind][k], 1) for k in spent}
        times[name] = {"peer": spent, "ours": own["times"][kind], "ratio": ratios}
    for name, (rows, sharpness, rate) in SETTINGS.items():
        truth = softmax_log(rows, ACTIONS, sharpness, 0, rate)[1]()
        methods = own["intervals"][name] | peer["intervals"][name]
        for method, ends in methods.items():
            intervals[method][name] = score(ends, truth)
        intervals["share that we call bounded"][name] = round(own["bounded"][name], 3)
    differences = {
        name: {"theirs": point, "difference": abs(point - own["points"][name.split()[1]])}
        for name, point in peer["points"].items()
    }
    found = {"differences": differences, "times": times, "intervals": intervals}
    save("general_peers", {"rows": flags.rows, "seeds": flags.seeds, **found})


if __name__ == "__main__":
    main()
