"""The seeded logs behind the pinned files. A saved fit knows its log, so never change these.

`RandomState` is used because NumPy promises that its streams stay the same.
"""

import numpy as np

import revelation as rv


def messages():
    random = np.random.RandomState(1)
    age = random.randint(18, 80, 600)
    sms = random.rand(600) < 0.3
    columns = {
        "age": age,
        "channel": np.where(sms, "sms", "email"),
        "p": np.where(sms, 0.3, 0.7),
        "click": random.rand(600) < np.where(sms == (age < 40), 0.4, 0.1),
    }
    return rv.read_log(columns, action="channel", reward="click", propensity="p", features="age")


def auctions():
    bids = {"day": {1: 0.5, 3: 0.5}, "night": 2}
    process = rv.processes.second_price_auction([1, 2, 3], 5, bids, contexts=["day", "night"])
    return process.simulate([0.2, 0.3, 0.4, 0.1], rows=500, seed=2)


def survey():
    """A first offer, then one step up after a yes or down after a no."""
    random = np.random.RandomState(3)
    income, town = random.normal(size=500).round(1), random.choice(["Ulm", "Köln"], 500)
    valuation = 30 + 6 * income + 5 * (town == "Ulm") + 8 * random.logistic(size=500)
    first = random.choice([20.0, 30.0, 40.0], 500)
    offers = np.array([first, np.where(valuation >= first, first + 10, first - 10)])
    columns = {
        "income": income,
        "town": town,
        "least": np.where(offers <= valuation, offers, -np.inf).max(axis=0),
        "most": np.where(offers > valuation, offers, np.inf).min(axis=0),
    }
    return rv.read_log(columns, lower="least", upper="most", features=["income", "town"])


def wages():
    """Each worker gets three offers, and accepts the more readily the higher they are."""
    random = np.random.RandomState(4)
    worker = np.repeat(np.arange(200), 3)
    asked = (15 + 3 * random.logistic(size=200))[worker]
    logging = {10: 0.25, 15: 0.5, 20: 0.25, 25: 0.0}
    wage = random.choice(list(logging), 600, p=list(logging.values()))
    return rv.read_log(
        {"worker": worker, "wage": wage, "accepted": wage >= asked},
        price="wage",
        bought="accepted",
        rising=True,
        logging=logging,
        cluster="worker",
        margin="30 - price",
    )


def discounts():
    """Prices are shares of a list price, and each channel has shares of its own."""
    random = np.random.RandomState(5)
    listed, channel = random.randint(40, 120, 1500), random.choice(["shop", "web"], 1500)
    share = random.choice([0.8, 0.9], 1500) + 0.1 * (channel == "shop")
    price = (listed * share).round(2)
    valuation = listed * (0.9 + 0.05 * (channel == "shop") + 0.1 * random.logistic(size=1500))
    columns = {"list_price": listed, "channel": channel, "price": price}
    columns["bought"] = valuation >= price
    return rv.read_log(columns, price="price", bought="bought", features=["list_price", "channel"])


def shop():
    random = np.random.RandomState(6)
    price = random.choice([20, 30, 40, 50], 800)
    bought = 38 + 8 * random.logistic(size=800) >= price
    return rv.read_log({"price": price, "bought": bought}, price="price", bought="bought")
