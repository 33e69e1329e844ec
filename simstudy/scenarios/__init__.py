"""Data-generating mechanisms."""
