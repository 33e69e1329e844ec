"""The joint model of a marker and an event: simulation, prediction and fitting."""
