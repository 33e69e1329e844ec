"""Accuracy of predicted risks under censoring, each metric with its influence function."""
