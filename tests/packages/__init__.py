"""Packages in Neuropod's format, and the TensorFlow engine."""
