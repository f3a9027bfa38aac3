"""The sentences about a run's scores that both the terminal and the report show."""

from digits_jax.report.tables import Results


def describe_fine_tuning(results: Results) -> str:
    """Say which model a run started from, and how accurate that was on the same images.

    Args:
        results: A run's results.

    Returns:
        One or two sentences, or "" if the run was trained from scratch.
    """
    parent = results.get("parent")
    if not parent:
        return ""
    if parent["accuracy"] is None or results["accuracy"] is None:
        return f"It was fine-tuned from {parent['model']}."
    return (
        f"It started from {parent['model']}. Accuracy before fine-tuning"
        f" {parent['accuracy']:.2%}, after {results['accuracy']:.2%}."
    )


def describe_string_scores(results: Results) -> str:
    """Say what a reader's accuracy counts.

    Args:
        results: The results of a run that was scored.

    Returns:
        Some sentences, or "" for a classifier.
    """
    if "character_error_rate" not in results:
        return ""
    sentences = ["A reading counts only if its whole string is right."]
    if results.get("digits_only"):
        sentences.append("Only digits were scored: points, signs and letters were ignored.")
    return " ".join(sentences)
