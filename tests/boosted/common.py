"""Training data, awkward rows, and the comparison with each library's own results."""

import json
import re

import ferrule
import lightgbm
import numpy as np
import xgboost

FEATURES = 6
CATEGORICAL = [1, 4]
"""Feature 1 has 8 categories, and feature 4 has 90."""

TINY = float(np.float32(1e-35))
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, TINY, -TINY, 1e-36, -1e-36, 1e-45, 3e38, -3e38]
ODD_CATEGORIES = [
    -2,
    -1,
    -0.999,
    -0.5,
    0.5,
    1.5,
    2.999,
    30,
    31,
    32,
    33,
    63,
    64,
    65,
    1000,
    2**24,
    2**31,
    2**32 + 1,
]


def table(rows=600, missing=0.1):
    """Features with zeros and missing values, and a score that depends on all of that."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, FEATURES))
    x[:, 1], x[:, 4] = random.integers(0, 8, rows), random.integers(0, 90, rows)
    x[random.random(x.shape) < 0.1] = 0
    score = x[:, 0] + np.sin(3 * x[:, 1]) + x[:, 2] * x[:, 3] + np.cos(5 * x[:, 4]) + 2 * (x[:, 5] == 0)
    x[random.random(x.shape) < missing] = np.nan
    return x, score + np.isnan(x) @ random.standard_normal(FEATURES)


def labels(kind, score):
    return {
        "real": score,
        "positive": np.exp(score / 3),
        "share": 1 / (1 + np.exp(-score)),
        "binary": score > 0.5,
        "classes": np.digitize(score, [-1, 0.5, 2]),
        "reals": np.stack([score, -score, score**2], 1),
        "binaries": np.stack([score > 0, abs(score) > 1], 1),
    }[kind].astype(np.float64)


def train_xgboost(kind="real", rounds=5, categorical=False, **parameters):
    x, score = table()
    types = ["c" if categorical and at in CATEGORICAL else "q" for at in range(FEATURES)]
    y = labels(kind, score)
    data = xgboost.DMatrix(x, y, feature_types=types, enable_categorical=True, nthread=1)
    if parameters.get("objective", "").startswith("rank:"):
        data.set_group([20] * (len(x) // 20))
    if parameters.get("objective") == "survival:aft":
        data.set_info(label_lower_bound=y, label_upper_bound=y + 1)
    return xgboost.train({"max_depth": 4, "nthread": 1, **parameters}, data, rounds)


def train_lightgbm(kind="real", rounds=5, categorical=False, missing=0.1, **parameters):
    x, score = table(missing=missing)
    group = [20] * (len(x) // 20) if "rank" in str(parameters.get("objective")) else None
    categories = CATEGORICAL if categorical else "auto"
    data = lightgbm.Dataset(x, labels(kind, score), group=group, categorical_feature=categories)
    small = {"min_data_in_leaf": 3, "min_data_per_group": 3, "cat_smooth": 1, "num_leaves": 15}
    return lightgbm.train({"verbose": -1, "num_threads": 1, **small, **parameters}, data, rounds)


def awkward_rows(ordinary, splits, dtype, count=1500):
    """Rows whose values are often at or next to a threshold, special, or no valid category."""
    random = np.random.default_rng(1)
    rows = ordinary[random.integers(len(ordinary), size=count)].astype(dtype)
    splits = np.array(splits, np.float64).reshape(-1, 2)
    for feature, column in enumerate(rows.T):
        thresholds = splits[splits[:, 0] == feature, 1].astype(dtype)
        for share, values in (0.3, thresholds), (0.15, np.array(SPECIAL + ODD_CATEGORIES, dtype)):
            with np.errstate(over="ignore"):
                values = np.concatenate(
                    [values, *(np.nextafter(values, dtype(end)) for end in (np.inf, -np.inf))]
                )
            if len(values):
                chosen = random.random(count) < share
                column[chosen] = random.choice(values, chosen.sum())
    return rows


def xgboost_document(booster):
    return json.loads(booster.save_raw("json"))


def xgboost_trees(document):
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]["trees"]


def xgboost_rows(booster):
    trees = xgboost_trees(xgboost_document(booster))
    splits = [
        pair for tree in trees for pair in zip(tree["split_indices"], tree["split_conditions"], strict=True)
    ]
    return awkward_rows(table()[0], splits, np.float32)


def lightgbm_rows(text, ordinary=None):
    features, thresholds = (
        " ".join(re.findall(rf"(?m)^{key}=(.*)", text)) for key in ("split_feature", "threshold")
    )
    splits = list(zip(map(float, features.split()), map(float, thresholds.split()), strict=True))
    return awkward_rows(table()[0] if ordinary is None else ordinary, splits, np.float64)


def xgboost_results(booster, x):
    # Unlike `predict`, it takes infinities.
    kinds = {"prediction": "value", "margin": "margin"}
    return {
        name: booster.inplace_predict(x, predict_type=kind, validate_features=False)
        for name, kind in kinds.items()
    }


def lightgbm_results(booster, x):
    return {
        "prediction": booster.predict(x, num_threads=1),
        "margin": booster.predict(x, raw_score=True, num_threads=1),
    }


def assert_gives(source, x, expected, **options):
    """Checks the expected outputs and their specs, and returns all outputs."""
    with ferrule.Session(source, threads=1, **options) as session:
        outputs = dict(session.run({"x": x}))
        specs = {spec.name: tuple(spec.dims) for spec in session.outputs}
    for name, value in expected.items():
        assert (outputs[name].dtype, outputs[name].shape) == (value.dtype, value.shape), name
        assert specs[name] == ("batch", *value.shape[1:])
        tolerance = 3e-6 if value.dtype == np.float32 else 1e-13
        np.testing.assert_allclose(outputs[name], value, rtol=tolerance, atol=tolerance, err_msg=name)
    return outputs


def assert_matches_xgboost(booster, source=None, **options):
    x = xgboost_rows(booster)
    return assert_gives(source or bytes(booster.save_raw("ubj")), x, xgboost_results(booster, x), **options)


def assert_matches_lightgbm(text, source=None, ordinary=None, **options):
    x = lightgbm_rows(text, ordinary)
    expected = lightgbm_results(lightgbm.Booster(model_str=text), x)
    return assert_gives(source or text.encode(), x, expected, **options)


def without_sizes(text):
    """A LightGBM model that LightGBM still reads after an edit."""
    return re.sub(r"(?m)^tree_sizes=.*\n", "", text)


def metadata(source):
    """The entries that the translation adds, with those in JSON parsed."""
    with ferrule.Session(source) as session:
        entries = {key[7:]: value for key, value in session.metadata.items() if key.startswith("custom.")}
    return {key: value if key == "objective" else json.loads(value) for key, value in entries.items()}


def rows_like_training_data(text, count):
    """Rows within the ranges and categories that a LightGBM model records for its features."""
    random = np.random.default_rng(0)

    def column(info):
        values = [0.0] if info == "none" else [float(value) for value in info.strip("[]").split(":")]
        if not info.startswith("["):
            return random.choice(values, count)
        spread = random.uniform(*values, count)
        return spread.round() if all(value.is_integer() for value in values) else spread

    return np.stack([column(info) for info in re.search(r"(?m)^feature_infos=(.*)", text)[1].split()], 1)
