"""Counts with their nouns, for messages to users."""


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "example"), counted(1200, "point")
    ('1 example', '1,200 points')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
