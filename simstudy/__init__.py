"""Simulation and validation studies of dynamic risk prediction."""
