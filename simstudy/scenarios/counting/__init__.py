"""Counting processes with known intensities, written as start-stop data."""
