"""Flax NNX modules for every architecture, and the tuned layers that they are made of."""
