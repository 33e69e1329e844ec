"""Intervals, bands and tests from influence functions. Nothing here knows a metric."""
