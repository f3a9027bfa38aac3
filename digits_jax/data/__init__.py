"""Named data sets, file readers and splits."""
