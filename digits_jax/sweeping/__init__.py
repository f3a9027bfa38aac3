"""Many experiments: the configs to try, and the search among them."""
