"""Tabular models as their exporters write them. Each comes with rows that it takes."""

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    calibration,
    compose,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    multioutput,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

from tests.models._build import parse, random_weights

X = np.random.default_rng(0).standard_normal((120, 4)).astype(np.float32)
WITH_MISSING = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
THREE, TWO, AMOUNT = X[:, :3].argmax(axis=1), (X[:, 0] > X[:, 1]).astype(np.int64), np.abs(X[:, 0] + X[:, 1])
NAMES = np.take(["no", "perhaps", "yes"], THREE)


def numeric(*steps, targets=THREE, x=X, **settings):
    estimator = make_pipeline(*steps) if len(steps) > 1 else steps[0]
    return lambda: (skl2onnx.to_onnx(estimator.fit(x, targets), x[:1], **settings), {"X": x})


def before_logistic(*steps, **settings):
    return numeric(*steps, linear_model.LogisticRegression(), **settings)


def with_categories(*encoder, columns=("town", "plan"), has_unknown=True):
    def make():
        table = pd.DataFrame({"age": WITH_MISSING[:, 0], "visits": THREE})
        table["town"] = pd.Series(np.take(["Oslo", "Köln", ""], THREE), dtype=object)
        table["plan"] = pd.Series(np.take(["free", "pro"], TWO), dtype=object)
        numbers = make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
        prepare = compose.make_column_transformer(
            (numbers, ["age"]), (make_pipeline(*encoder), list(columns))
        )
        pipeline = make_pipeline(prepare, ensemble.GradientBoostingClassifier(n_estimators=5)).fit(table, TWO)
        model, inputs = (
            skl2onnx.to_onnx(pipeline, table[:1]),
            {name: table[[name]].to_numpy(copy=True) for name in table},
        )
        if has_unknown:
            inputs["town"][::5] = "Atlantis"
        return model, {port.name: inputs[port.name] for port in model.graph.input}

    return make


def boosted(estimator, targets, categories=(), **settings):
    def make():
        x, is_lightgbm = WITH_MISSING.copy(), isinstance(estimator, lightgbm.LGBMModel)
        x[:, categories] = (7 * THREE + np.arange(len(x)) % 4)[:, None]
        estimator.fit(x, targets, **({"categorical_feature": list(categories)} if is_lightgbm else {}))
        convert = onnxmltools.convert_lightgbm if is_lightgbm else onnxmltools.convert_xgboost
        return convert(estimator, initial_types=[("x", FloatTensorType([None, 4]))], **settings), {"x": x}

    return make


def pytorch_net(rows="batch"):
    """The operators that torch.onnx.export writes for a stack of the usual layers."""
    graph = f"""(float[{rows},4] x) => (float[{rows},3] y) {{
        flat = Flatten(x)
        h1 = Gemm<transB = 1>(flat, w1, b1)
        normal = BatchNormalization(h1, scale, b1, b1, scale)
        a1 = Relu(normal)
        shape = Constant<value_ints = [{-1 if rows == "batch" else rows}, 20]>()
        viewed = Reshape(a1, shape)
        h2 = Gemm<transB = 1>(viewed, w2, b1)
        a2 = Gelu(h2)
        residual = Add(a2, a1)
        n2 = LayerNormalization(residual, scale, b1)
        logits = Gemm<transB = 1>(n2, w3)
        y = Softmax<axis = 1>(logits)
    }}"""
    weights = random_weights(0, w1=(20, 4), b1=(20,), w2=(20, 20), w3=(3, 20))
    return parse(graph, 20, scale=np.abs(weights["b1"]) + 1, **weights), {"x": X}


LIGHTGBM = {"n_estimators": 6, "min_child_samples": 3, "min_data_per_group": 2, "n_jobs": 1, "verbose": -1}
VOTERS = [("a", linear_model.LogisticRegression()), ("b", tree.DecisionTreeClassifier(random_state=0))]
UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": -1}

EXPORTS = {
    "logistic": before_logistic(targets=TWO),
    "logistic_with_names": before_logistic(preprocessing.StandardScaler(), targets=NAMES),
    "logistic_in_float64": before_logistic(
        preprocessing.StandardScaler(), x=X.astype(np.float64), options={"zipmap": False}
    ),
    "ridge": numeric(linear_model.Ridge(), targets=AMOUNT),
    "poisson": numeric(linear_model.PoissonRegressor(), targets=AMOUNT),
    "sgd": numeric(linear_model.SGDClassifier(loss="log_loss", random_state=0)),
    "sgd_huber": numeric(linear_model.SGDClassifier(loss="modified_huber", random_state=0), targets=TWO),
    "linear_svc": numeric(svm.LinearSVC(), targets=TWO),
    "perceptron": numeric(neural_network.MLPClassifier([20, 9], max_iter=5, random_state=0), targets=NAMES),
    "perceptron_tanh": numeric(
        neural_network.MLPRegressor(hidden_layer_sizes=[7], activation="tanh", max_iter=5), targets=AMOUNT
    ),
    "decision_tree": numeric(tree.DecisionTreeClassifier(random_state=0), targets=NAMES, x=WITH_MISSING),
    "random_forest": numeric(ensemble.RandomForestClassifier(10, random_state=0), targets=TWO),
    "extra_trees": numeric(ensemble.ExtraTreesRegressor(4, random_state=0), targets=X[:, :2]),
    "histogram_boosting": numeric(ensemble.HistGradientBoostingClassifier(max_iter=3)),
    "bagging": numeric(ensemble.BaggingClassifier(n_estimators=3, random_state=0)),
    "ada_boost": numeric(ensemble.AdaBoostClassifier(n_estimators=3, random_state=0)),
    "voting": numeric(ensemble.VotingClassifier(VOTERS, voting="soft", flatten_transform=False)),
    "stacking": numeric(ensemble.StackingClassifier(VOTERS, cv=2)),
    "one_vs_rest": numeric(multiclass.OneVsRestClassifier(linear_model.LogisticRegression())),
    "calibrated": numeric(calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2), targets=TWO),
    "several_outputs": numeric(multioutput.MultiOutputRegressor(linear_model.Ridge()), targets=X[:, :2]),
    "scalers": before_logistic(
        preprocessing.MinMaxScaler(clip=True), preprocessing.RobustScaler(), preprocessing.Normalizer()
    ),
    "bins": before_logistic(
        preprocessing.KBinsDiscretizer(3, encode="onehot-dense"), preprocessing.Binarizer()
    ),
    "polynomial": before_logistic(preprocessing.PolynomialFeatures(), feature_selection.SelectKBest(k=5)),
    "pca": before_logistic(decomposition.PCA(3)),
    "one_hot": with_categories(preprocessing.OneHotEncoder(handle_unknown="ignore")),
    "one_hot_strict": with_categories(preprocessing.OneHotEncoder(drop="first"), has_unknown=False),
    "one_hot_of_integers": with_categories(preprocessing.OneHotEncoder(), columns=["visits"]),
    "ordinal": with_categories(preprocessing.OrdinalEncoder(**UNKNOWN)),
    "target_encoder": with_categories(preprocessing.TargetEncoder()),
    "imputed_strings": with_categories(
        impute.SimpleImputer(strategy="constant", missing_values="", fill_value="none"),
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
    ),
    "xgboost": boosted(xgboost.XGBClassifier(n_estimators=6, n_jobs=1), TWO),
    "xgboost_classes": boosted(xgboost.XGBClassifier(n_estimators=3, n_jobs=1), THREE),
    "xgboost_poisson": boosted(
        xgboost.XGBRegressor(n_estimators=6, n_jobs=1, objective="count:poisson"), AMOUNT
    ),
    "lightgbm": boosted(lightgbm.LGBMClassifier(**LIGHTGBM), TWO, zipmap=False),
    "lightgbm_categories": boosted(lightgbm.LGBMClassifier(**LIGHTGBM), THREE, categories=[3]),
    "lightgbm_in_parts": boosted(lightgbm.LGBMRegressor(**LIGHTGBM), AMOUNT, split=2),
    "pytorch": pytorch_net,
}
