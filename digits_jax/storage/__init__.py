"""Runs on disk: the run folder, checkpoints, the model file, and files of earlier formats."""
