"""What differs between kinds of problem: the targets, the loss, decoding and the metrics."""
