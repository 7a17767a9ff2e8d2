"""XGBoost's and LightGBM's own files, as they are and packed, against those libraries."""

from collections.abc import Iterator

import ferrule

from tests.boosted import common
from tests.conformance import Case, Failure, Files, Spec


def cases(files: Files) -> Iterator[Case]:
    xgboost = common.train_xgboost("classes", categorical=True, objective="multi:softprob", num_class=4)
    x = common.xgboost_rows(xgboost)[:100]
    results = common.xgboost_results(xgboost, x)
    results["label"] = results["prediction"].argmax(1)
    specs = {
        "x": Spec("float32[batch, 6]"),
        "prediction": Spec("float32[batch, 4]"),
        "label": Spec("int64[batch]"),
    }
    for name in "xgboost.json", "xgboost.ubj":
        xgboost.save_model(files.scratch / name)
        yield from ways_to_open(files, name, {"x": x}, results, specs=specs, atol=3e-6)

    lightgbm = common.train_lightgbm("binary", categorical=True, objective="binary", zero_as_missing=True)
    lightgbm.save_model(files.scratch / "lightgbm.txt")
    x = common.lightgbm_rows(lightgbm.model_to_string())[:100]
    results = common.lightgbm_results(lightgbm, x)
    results["label"] = (results["prediction"] > 0.5).astype("int64")
    specs = {"x": Spec("float64[batch, 6]"), "prediction": Spec("float64[batch]")}
    yield from ways_to_open(files, "lightgbm.txt", {"x": x}, results, specs=specs, atol=1e-13)

    common.train_xgboost(booster="gblinear", max_depth=None).save_model(
        linear := files.scratch / "linear.json"
    )
    yield Case("a linear booster", linear, {}, Failure("UNSUPPORTED", "linear.json", "gblinear"))


def ways_to_open(files: Files, name: str, inputs: dict, results: dict, **settings) -> Iterator[Case]:
    path, package, cut = (files.scratch / file for file in (name, f"{name}.zip", f"cut-{name}"))
    yield Case(name, path, inputs, results, **settings)
    yield Case(f"{name} from bytes", path, inputs, results, from_bytes=True, isolate=False, **settings)
    ferrule.pack(path, package)
    yield Case(f"{name} packed", package, inputs, results, isolate=False, **settings)
    cut.write_bytes(path.read_bytes()[:2000])
    yield Case(f"{name} cut off", cut, {}, Failure("BAD_MODEL", cut.name, "cut off"), isolate=False)
