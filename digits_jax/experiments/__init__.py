"""Whole experiments: train, evaluate, sweep and compare."""
