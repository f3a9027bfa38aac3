"""Writing a user's strings so that everything in them can be seen, even a space or nothing."""

_EMPTY = "(empty)"
_OPEN_BOX = "\u2423"  # This is the usual sign for a space.


def make_visible(text: str) -> str:
    """Write a label or a reading.

    Args:
        text: The string.

    Returns:
        The string, with a sign for each space and Python's escape code for any other invisible
        character. The empty string becomes "(empty)".
    """
    if not text:
        return _EMPTY
    shown = [character if character.isprintable() else repr(character)[1:-1] for character in text]
    return "".join(shown).replace(" ", _OPEN_BOX)


def name_character(character: str) -> str:
    """Name one character, for a table or a sentence.

    Args:
        character: The character.

    Returns:
        The word "space", or else the character in quotes, which keep a point from being missed.
    """
    return "space" if character == " " else repr(character)


def describe_edit(label: str, predicted: str) -> str:
    """Say what a reader did to one character.

    Args:
        label: The true character, or "" if the reader added one.
        predicted: The character that was read, or "" if the reader dropped one.

    Returns:
        A phrase such as `'6' read as '0'`, `'.' dropped` or `'1' added`.
    """
    if not predicted:
        return f"{name_character(label)} dropped"
    if not label:
        return f"{name_character(predicted)} added"
    return f"{name_character(label)} read as {name_character(predicted)}"
