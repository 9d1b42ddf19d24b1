"""What a decision from a file rests on, in words. Logs and labelled files say it alike."""

from collections.abc import Sequence

from cbjax.words.amounts import listing


def grounds(column: str, is_loss: bool, unit: str, units: int, time: str) -> str:
    """Which way is better, the unit and the time."""
    return (
        f"A {'lower' if is_loss else 'higher'} {column} is taken to be better. The unit is {unit} "
        f"({units:,} in all), and time is {time}."
    )


def reliance(name: str, columns: Sequence[str]) -> str:
    """The columns that a learned win depends on."""
    if not columns:
        return f"The choices of {name} hardly depend on any one column."
    return (
        f"The win of {name} rests on {listing(columns)}, which must be known before the decision. "
        "Drop any column that was recorded after it."
    )


def lapsed(name: str, over: str, share: float, gain: str) -> str:
    """Why a policy that leads over the whole file is no winner."""
    return (
        f"{name} beats {over} over the whole file, but that does not hold to its end: in the "
        f"latest {share:.0%} of the rows it gains {gain}. Compare on recent rows alone or, if the "
        "order of the rows is not their time, give the time as a column or as none."
    )
