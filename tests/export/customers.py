"""A made-up table with numbers, text and nulls, and what is to be predicted from it."""

import numpy as np
import pandas as pd

NUMBERS = ["age", "fare paid", "visits"]
TEXTS = ["plan", "city"]


def customers(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"c{number}" for number in range(count)],
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(18, 80, count)),
            "fare paid": rng.gamma(2, 20, count).round(2),
            "visits": rng.integers(0, 4, count),
            "plan": rng.choice(["free", "pro", "team", None], count),
            "city": rng.choice([f"city {number}" for number in range(40)], count),
        }
    )


def spend(table):
    in_town = table["city"].str.endswith(("1", "2", "3"))
    plan = (table["plan"] == "pro") * 2.0
    return (
        table["age"].fillna(40) / 20 - table["fare paid"] / 40 + (table["visits"] == 0) + plan + 2 * in_town
    )


def churn(table):
    return (spend(table) > 2.5).astype(int)


def tier(table):
    return np.array(["low", "mid", "top"])[np.digitize(spend(table), [1.5, 3])]


TRAINING, EXAMPLE, UNSEEN = customers(600, 0), customers(100, 1), customers(300, 2)
