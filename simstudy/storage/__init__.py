"""Output folders: atomic writes, manifests and stored replicates. Data only, never code."""
