"""The files in a run's folder, and the version of their format."""

# Raise this whenever what is written changes, and teach migrations.py to read the format before.
FORMAT_VERSION = 6

CONFIG = "config.json"
METRICS = "metrics.jsonl"
CHECKPOINT = "checkpoint.safetensors"
MODEL = "model.safetensors"
EXAMPLES = "examples.safetensors"
REPORT = "report.html"
RESULTS = "results.json"  # It is written last, so a run is finished once it exists.

RUN_FILES = (CONFIG, METRICS, CHECKPOINT, MODEL, EXAMPLES, REPORT, RESULTS)
