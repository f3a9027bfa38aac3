"""From a photo or a scan to a model's input."""
