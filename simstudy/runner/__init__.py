"""Seeds, workers and the run folder. Knows nothing about survival."""
