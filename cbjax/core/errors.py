"""The one exception that means "the input is wrong", as opposed to "cbjax is wrong"."""

import difflib
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """A setting, file or pairing that cannot be used. The message names the cause and the cure."""


def unknown(what: str, name: object, allowed: Iterable[str]) -> InputError:
    """The error for a name that is not among those allowed, with the nearest one as a hint."""
    allowed = list(allowed)
    nearest = difflib.get_close_matches(str(name).strip().lower(), allowed, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {what} {name!r}.{hint} Allowed: {', '.join(allowed) or 'none'}")


def require_known(what: str, names: Iterable[str], allowed: Collection[str]) -> None:
    """Refuse the first of these names that is not allowed."""
    for name in names:
        if name not in allowed:
            raise unknown(what, name, allowed)
