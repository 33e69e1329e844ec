"""Timings beside the peers, and long Monte Carlo checks."""
