"""From a plain configuration to objects. Knows nothing about Hydra."""
