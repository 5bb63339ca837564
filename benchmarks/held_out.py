"""Markets on which no family or prior of demand was chosen. Needs NumPy only.

They were fixed before any estimator ran on them. To keep them a fair test, do not read this file
while changing a model, and never change a market because of a result.
"""

import numpy as np

from benchmarks.markets import Market, evenly, mostly, normals, peaked, size, uniform


def flag(n, rng, share):
    return (rng.random(n) < share).astype(float)


def category(n, rng, levels, weights):
    return rng.choice(list(levels), n, p=np.divide(weights, np.sum(weights)))


def effect(column, levels):
    return sum(value * (column == level) for level, value in levels.items())


def bump(values, at, width):
    return np.exp(-0.5 * ((values - at) / width) ** 2)


def five(low, mid, high, formula, tiers):
    return lambda x: {
        "flat_low": low,
        "flat_mid": mid,
        "flat_high": high,
        "formula": formula(x),
        "tiers": tiers(x),
    }


def in_proportion(weights):
    """A logging policy from positive weights, for each price or for each customer and price."""

    def logging(x, prices):
        weight = uniform(x, prices) * weights(x, prices)
        return weight / weight.sum(axis=1, keepdims=True)

    return logging


def grocery_customers(n, rng):
    return {
        "basket": rng.gamma(5, 8, n),
        "household": 1.0 + rng.binomial(5, 0.3, n),
        "card": flag(n, rng, 0.55),
    }


def grocery(x, rng):
    """One crowd, and features that act linearly."""
    centre = 2.2 + 0.018 * x["basket"] + 0.12 * x["household"] - 0.35 * x["card"]
    return centre + rng.normal(0, 0.95, size(x))


GROCERY = Market(
    evenly(6, 1.99, 4.49),
    grocery,
    uniform,
    grocery_customers,
    five(
        2.49,
        2.99,
        3.99,
        lambda x: 1.9 + 0.02 * x["basket"],
        lambda x: np.where(x["card"], 2.49, 3.49),
    ),
)

TRADES = {"agency": 0.1, "charity": -0.4, "finance": 0.35, "retail": -0.1, "software": 0.15}


def software_customers(n, rng):
    seats = np.ceil(np.exp(rng.normal(1.3, 0.9, n)))
    return {
        "seats": seats,
        "trial_use": rng.beta(1.2, 2, n),
        "integrations": rng.poisson(0.5 + 0.4 * np.log(seats)).astype(float),
        "referred": flag(n, rng, 0.2),
        "trade": category(n, rng, TRADES, [3, 1, 1.5, 3, 2]),
    }


def software(x, rng):
    """Log-logistic, with diminishing returns to size and to use."""
    centre = 0.3 * np.log(x["seats"]) + 1.1 * (1 - np.exp(-3 * x["trial_use"]))
    centre += effect(x["trade"], TRADES) + 0.06 * x["integrations"] + 0.1 * x["referred"]
    return 9 * np.exp(centre + rng.logistic(0, 0.38, size(x)))


SOFTWARE = Market(
    np.array([9.0, 15, 19, 25, 29, 39, 49, 59, 79, 99]),
    software,
    in_proportion(lambda x, prices: np.array([1, 1, 2, 2, 3, 6, 3, 2, 1, 1])),
    software_customers,
    five(
        19.0,
        39.0,
        79.0,
        lambda x: 12 + 45 * x["trial_use"],
        lambda x: np.select([x["seats"] > 10, x["seats"] > 3], [59.0, 29.0], 19.0),
    ),
)

ROUTES = {f"route {at}": x for at, x in enumerate([0, -0.2, 0.15, 0.3, -0.1, 0.05, -0.3, 0.2])}


def travellers(n, rng):
    return {
        "days_ahead": np.floor(rng.gamma(1.3, 22, n)),
        "saturday_stay": flag(n, rng, 0.45),
        "party": rng.geometric(0.6, n).astype(float),
        "departure": rng.uniform(6, 22, n),
        "mobile": flag(n, rng, 0.5),
        "route": category(n, rng, ROUTES, [8, 6, 5, 4, 3, 2, 2, 1]),
    }


def flights(x, rng):
    """Business and leisure travellers overlap, and care about different things."""
    n = size(x)
    odds = 1 - 0.06 * x["days_ahead"] - 1.5 * x["saturday_stay"] - 0.8 * (x["party"] - 1)
    business = (300 + 90 * bump(x["departure"], 7.5, 1.5)) * rng.lognormal(0, 0.3, n)
    leisure = 135 * x["party"] ** -0.15 * rng.gamma(5, 1 / 5, n)
    own = np.where(rng.logistic(size=n) < odds, business, leisure)
    return own * np.exp(effect(x["route"], ROUTES))


FLIGHTS = Market(
    np.round(np.geomspace(70, 560, 22)),
    flights,
    peaked(lambda x: 4.95 + 0.7 * np.exp(-x["days_ahead"] / 14), 0.4, 0.04, np.log),
    travellers,
    five(
        105.0,
        190.0,
        340.0,
        lambda x: 115 + 190 * np.exp(-x["days_ahead"] / 12),
        lambda x: np.where((x["party"] == 1) & (x["saturday_stay"] == 0), 280.0, 125.0),
    ),
)

CHANNELS = {"broker": 1.0, "comparison site": 0.35, "direct": 1.4}


def drivers(n, rng):
    age = np.round(18 + 65 * rng.beta(2, 2.6, n))
    car_value = np.exp(rng.normal(9.5, 0.55, n))
    return {
        "age": age,
        "car_value": car_value,
        "claims": rng.poisson(0.25, n).astype(float),
        "years_insured": np.minimum(rng.geometric(0.25, n), age - 17),
        "mileage": rng.gamma(4, 3000, n),
        "pays_monthly": flag(n, rng, 0.4),
        "channel": category(n, rng, CHANNELS, [2, 5, 3]),
    }


def premium(x):
    by_age = 1 + 0.6 * np.exp(-(x["age"] - 18) / 9) + 0.008 * np.maximum(x["age"] - 62, 0)
    return 540 * by_age * (x["car_value"] / 13_000) ** 0.18 * 1.15 ** x["claims"]


def renewals(x, rng):
    """The best of three rivals' quotes, plus the bother of switching. Most customers renew."""
    n = size(x)
    quote = premium(x) * (1 + x["mileage"] / 150_000) * rng.lognormal(0, 0.16, (3, n)).min(axis=0)
    bother = 110 * effect(x["channel"], CHANNELS) + 45 * np.sqrt(x["years_insured"])
    return quote + bother * rng.exponential(size=n)


RENEWALS = Market(
    evenly(15, 400, 960),
    renewals,
    peaked(lambda x: 0.95 * premium(x), 85, 0.03),
    drivers,
    five(
        480.0,
        600.0,
        800.0,
        lambda x: 0.9 * premium(x) + 8 * x["years_insured"],
        lambda x: np.where(x["channel"] == "comparison site", 520.0, 640.0),
    ),
)

REGIONS = {"americas": 0.2, "east asia": 0.35, "europe": 0.0, "elsewhere": -0.5}


def players(n, rng):
    keen = rng.standard_normal(n)
    paid = rng.logistic(size=n) < -2 + 0.7 * keen
    return {
        "sessions": rng.poisson(6 * np.exp(0.6 * keen)).astype(float),
        "level": np.ceil(15 * np.exp(0.4 * keen + rng.normal(0, 0.5, n))),
        "past_spend": paid * np.round(rng.lognormal(2.3, 1, n), 2),
        "days_installed": np.floor(rng.exponential(60, n)),
        "friends": rng.negative_binomial(1, 0.3, n).astype(float),
        "win_rate": rng.beta(6, 6, n),
        "tablet": flag(n, rng, 0.15),
        "in_guild": (keen + rng.standard_normal(n) > 0.8).astype(float),
        "region": category(n, rng, REGIONS, [3, 2, 3, 2]),
        **normals(3)(n, rng),
    }


def game_bundle(x, rng):
    """Few players ever pay, and those who do have a Pareto tail."""
    n = size(x)
    odds = -3.3 + 0.45 * np.log1p(x["sessions"]) + 1.6 * (x["past_spend"] > 0) + 0.4 * x["in_guild"]
    odds -= 0.004 * x["days_installed"]
    scale = 0.3 * np.log1p(x["past_spend"]) + effect(x["region"], REGIONS) + 0.15 * x["x0"]
    return (rng.logistic(size=n) < odds) * 13 * np.exp(scale) * rng.pareto(2.5, n)


GAME_BUNDLE = Market(
    np.array([0.99, 1.99, 2.99, 4.99, 7.99, 9.99, 14.99, 19.99]),
    game_bundle,
    mostly(lambda x: np.where(x["past_spend"] > 0, 9.99, 2.99), 0.4),
    players,
    five(
        1.99,
        4.99,
        14.99,
        lambda x: 2 + 0.5 * x["sessions"],
        lambda x: np.where(x["past_spend"] > 0, 14.99, 4.99),
    ),
)


def riders(n, rng):
    return {
        "distance": 1 + rng.gamma(3, 1.8, n),
        "hour": np.floor(rng.normal(15, 5.5, n) % 24),
        "raining": flag(n, rng, 0.2),
        "wait": rng.gamma(3, 2, n),
    }


def rides(x, rng):
    """A ride is worth more once the trains stop, and less on a dry trip short enough to walk."""
    no_trains = (x["hour"] < 6) | (x["hour"] >= 23)
    walkable = (x["distance"] < 3.5) & (x["raining"] == 0)
    centre = 8 + 3.8 * np.sqrt(x["distance"]) + 6 * no_trains - 4 * walkable + 2.5 * x["raining"]
    return (centre - 0.25 * x["wait"]) * (1 + 0.25 * rng.standard_t(5, size(x)))


RIDES = Market(
    evenly(30, 6, 35),
    rides,
    in_proportion(lambda x, prices: 1 / (1 + ((prices - 9 - x["distance"][:, None]) / 6) ** 2)),
    riders,
    five(
        10.0,
        15.0,
        23.0,
        lambda x: 7 + 1.1 * x["distance"],
        lambda x: np.where((x["hour"] < 6) | (x["raining"] == 1), 19.0, 13.0),
    ),
)

SECTORS = {"education": -0.2, "government": 0.0, "health": 0.1, "industry": 0.2}


def buyers(n, rng):
    scale = rng.standard_normal(n)
    return {
        "staff": np.ceil(np.exp(4.5 + 1.2 * scale)),
        "turnover": np.exp(2 + scale + rng.normal(0, 0.6, n)),
        "seniority": 1.0 + rng.binomial(3, 0.4, n),
        "lead_score": rng.uniform(0, 100, n),
        "quarter": rng.integers(1, 5, n).astype(float),
        "saw_demo": flag(n, rng, 0.35),
        "returning": flag(n, rng, 0.25),
        "visits": rng.poisson(3, n).astype(float),
        "sector": category(n, rng, SECTORS, [2, 2, 2, 4]),
    }


def approvals(x, rng):
    """Each buyer has a spending limit. Above it a purchase needs approval, which may be refused."""
    n = size(x)
    centre = 0.12 * (np.log(x["staff"]) - 4.5) + effect(x["sector"], SECTORS)
    centre += 0.006 * (x["lead_score"] - 50) * (1 + x["saw_demo"]) + 0.12 * (x["quarter"] == 4)
    own = 2900 * np.exp(centre) * rng.weibull(2.2, n)
    rank = np.digitize(x["seniority"] + rng.normal(0, 0.8, n), [1.6, 3])
    limit = np.array([1500.0, 2500.0, 5000.0])[rank]
    return np.where(rng.random(n) < 0.45 + 0.3 * x["returning"], own, np.minimum(own, limit))


APPROVALS = Market(
    evenly(18, 850, 4250),
    approvals,
    in_proportion(
        lambda x, prices: np.exp(np.where(x["staff"] > 150, 0.3, -0.4)[:, None] * prices / 1000)
    ),
    buyers,
    five(
        1450.0,
        2250.0,
        3450.0,
        lambda x: 1200 + 18 * x["lead_score"],
        lambda x: np.where(x["seniority"] >= 3, 2450.0, 1450.0),
    ),
)


def guests(n, rng):
    scores = normals(6)(n, rng)
    for j in range(1, 6):
        scores[f"x{j}"] = 0.5 * scores[f"x{j - 1}"] + 0.87 * scores[f"x{j}"]
    return {
        **scores,
        "day_of_year": rng.integers(1, 366, n).astype(float),
        "nights": 1.0 + rng.poisson(1.5, n),
        "occupancy": rng.beta(5, 2.5, n),
        "weekend": flag(n, rng, 0.35),
    }


def season(x):
    return np.cos(2 * np.pi * (x["day_of_year"] - 200) / 365)


def hotel(x, rng):
    """A curve of several scores at once, a season, and skewed noise that widens in summer."""
    n = size(x)
    taste = 0.5 * x["x0"] + 0.4 * x["x2"] - 0.4 * x["x3"] + 0.3 * x["x5"]
    centre = 88 + 26 * np.logaddexp(0, 2 * taste) + season(x) * (14 + 12 * x["weekend"])
    centre += 45 * (x["occupancy"] - 0.67) - 9 * np.log(x["nights"])
    skewed = 0.9 * (np.abs(rng.standard_normal(n)) - 0.8) + 0.4 * rng.standard_normal(n)
    return centre + 55 * np.exp(0.2 * season(x) + 0.15 * x["x1"]) * skewed


HOTEL = Market(
    evenly(12, 69, 234),
    hotel,
    peaked(lambda x: 70 + 90 * x["occupancy"] + 15 * season(x), 45),
    guests,
    five(
        84.0,
        129.0,
        174.0,
        lambda x: 105 + 20 * season(x) + 14 * x["x0"],
        lambda x: np.where(x["occupancy"] > 0.75, 144.0, 99.0),
    ),
)

HELD_OUT = {
    "grocery": GROCERY,
    "software": SOFTWARE,
    "flights": FLIGHTS,
    "renewals": RENEWALS,
    "game_bundle": GAME_BUNDLE,
    "rides": RIDES,
    "approvals": APPROVALS,
    "hotel": HOTEL,
}
