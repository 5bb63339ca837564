"""Simulated general logs with known values, for the general benchmarks. Needs only NumPy."""

import json
import os
import platform
from pathlib import Path

import numpy as np


def softmax_log(rows, actions, sharpness, seed, rate=0.0):
    """A softmax logging policy that shuns what the target likes. Gives columns, and the truth.

    The greater `sharpness`, the heavier the weights. `rate` shifts the rewards' log odds.
    """
    world = np.random.default_rng(actions)
    quality, habit = world.normal(size=(2, 5, actions)) / np.sqrt(5)

    def customers(random, size):
        x = random.normal(size=(size, 5))
        return x, 1 / (1 + np.exp(-x @ quality - rate)), (x @ quality).argmax(axis=1)

    random = np.random.default_rng(seed)
    x, means, target = customers(random, rows)
    chances = np.exp(sharpness * x @ (habit - quality / 2))
    chances /= chances.sum(axis=1, keepdims=True)
    action = draw(chances, random)
    at = np.arange(rows), action
    columns = {"action": action, "propensity": chances[at], "target": target}
    columns["reward"] = (random.random(rows) < means[at]).astype(float)
    columns |= {f"x{i}": x[:, i].copy() for i in range(5)}
    return columns, lambda: float(customers(world, 1_000_000)[1].max(axis=1).mean())


def scheduled(schedule, means, rows, runs, seed, warm_up=10):
    """Actions and 0/1 rewards, each of shape (runs, rows). Every schedule starts in turns."""
    random, size, run = np.random.default_rng(seed), len(means), np.arange(runs)
    tried, won = np.zeros((2, runs, size))
    actions, rewards = np.zeros((rows, runs), int), np.zeros((rows, runs))
    rules = {
        "in turn": lambda row: np.full(runs, row % size),
        "uneven": lambda row: np.full(runs, row % (2 * size) * (row % (2 * size) < size)),
        "greedy": lambda row: (won / tried + 1e-9 * random.random(won.shape)).argmax(axis=1),
        "Thompson": lambda row: random.beta(won + 1, tried - won + 1).argmax(axis=1),
    }
    for row in range(rows):
        action = actions[row] = rules["in turn" if row < warm_up * size else schedule](row)
        rewards[row] = random.random(runs) < np.asarray(means)[action]
        tried[run, action] += 1
        won[run, action] += rewards[row]
    return actions.T, rewards.T


def revealing(rewards, revealed, inclusion, x):
    """The arguments of `read_log` for rows that show `rewards` only where they are `revealed`."""
    shown, actions = np.where(revealed, rewards, np.nan), range(rewards.shape[1])
    features = {f"x{i}": column for i, column in enumerate(x.T)}
    return {
        "source": features | {f"r{a}": shown[:, a] for a in actions},
        "reward": {a: f"r{a}" for a in actions},
        "logging": {a: np.asarray(inclusion)[..., a] for a in actions},
        "features": list(features),
    }


def ad_pages(pages, seed, effects=(1.0, 0.7, 0.5, 0.3)):
    """Pages of four ads, the better ones usually higher. `best` is the value of a perfect order."""
    quality, slots = np.linspace(0.05, 0.6, 12), len(effects)

    def drawn(random, size):
        return random.random((size, len(quality))).argsort(axis=1)[:, :slots]

    random = np.random.default_rng(seed)
    ad = drawn(random, pages)
    ad = np.take_along_axis(ad, random.normal(-quality[ad], 0.25).argsort(axis=1), axis=1)
    columns = {
        "page": np.repeat(np.arange(pages), slots),
        "slot": np.tile(np.arange(1, slots + 1), pages),
        "ad": ad.ravel(),
        "quality": quality[ad].ravel(),
        "click": (random.random(ad.shape) < quality[ad] * effects).ravel().astype(float),
    }

    def best():
        ranked = -np.sort(-quality[drawn(np.random.default_rng(0), 200_000)], axis=1)
        return float((ranked * effects).mean())

    return columns, best


def draw(chances, random):
    """One action for each line of probabilities."""
    return (random.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def score(intervals, truth):
    """The coverage and the mean width of (lower, upper) pairs, cut to the possible range."""
    lower, upper = np.clip(np.array(intervals, dtype=float).T, 0, 1)
    covered = (lower <= truth) & (truth <= upper)
    return {"coverage": round(covered.mean(), 3), "width": round(np.nanmean(upper - lower), 4)}


def save(name, found):
    """Write the figures, and print each section of them that has lines as a table."""
    machine = {"cores": os.cpu_count(), "python": platform.python_version()}
    text = json.dumps({"machine": machine, **found}, indent=1)
    (Path(__file__).parent / "results" / f"{name}.json").write_text(text + "\n")
    for title, section in found.items():
        if not isinstance(section, dict):
            continue
        columns = list(dict.fromkeys(column for line in section.values() for column in line))
        lines = [[title, *columns], ["---"] * (len(columns) + 1)]
        lines += [[k, *(_cell(line.get(c, "")) for c in columns)] for k, line in section.items()]
        print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


def _cell(figure):
    if not isinstance(figure, dict):
        return str(figure)
    first, *rest = map(str, figure.values())
    return f"{first} ({', '.join(rest)})"
