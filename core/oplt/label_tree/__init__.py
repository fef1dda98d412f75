"""Probabilistic label trees, which learn online and grow with the labels."""
