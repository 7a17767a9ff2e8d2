"""The Spark transformer beside PySpark's `predict_batch_udf` with ONNX Runtime, and XGBoost's predictor."""
