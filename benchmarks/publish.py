"""The command that rewrites the docs' tables and plots from the files in `benchmarks/results/`.

python -m benchmarks.publish
"""

from benchmarks.reporting.docs import update_docs

if __name__ == "__main__":
    update_docs()
