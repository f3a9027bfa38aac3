"""Fitting a model to data. `fit.py` calls `loop.py`, which calls `train_step.py`."""
