"""Configs and weights: the plain data that models hand to back ends."""
