"""The data sets that have a name, such as MNIST and SVHN. The table of them is in named.py."""
