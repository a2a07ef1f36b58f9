"""Debiasing and plots of trained vectors."""
