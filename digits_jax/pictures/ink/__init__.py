"""From a picture of handwriting to its digits: paper, then rules, then marks, then the form."""
