"""A figure's text: the caller's words, wrapped, in a font that has their characters."""

import functools
import textwrap
import warnings
from collections.abc import Iterable

import matplotlib
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from cbjax.core import InputError
from cbjax.words.names import Labels, checked_labels, heading
from cbjax.words.tex import escaped, pieces

_FIRST_FORMULA = 0xF0000  # While text is wrapped, a private character stands for each formula.


class Words:
    """The `labels` and `math` of one plot."""

    def __init__(self, labels: Labels | None = None, math: bool = False) -> None:
        self.labels, self.math = checked_labels(labels), math

    def name(self, name: object) -> str:
        """What the caller calls a learner or a policy."""
        return self.labels.get(str(name), str(name))

    def axis(self, path: str) -> str:
        """The label of a swept path or a record, ready to draw."""
        return self(heading(path, self.labels), 36)

    def __call__(self, text: str, width: int = 48, lines: int = 2) -> str:
        return plain(text, width, lines, self.math)


def plain(text: str, width: int = 48, lines: int = 2, math: bool = False) -> str:
    """Text ready to draw, in which `$` starts no formula unless `math` is set.

    Text that is too long loses its middle, since names tend to differ at their ends.
    """
    parts, is_tex = pieces(text, math), matplotlib.rcParams["text.usetex"]
    formulas = {_FIRST_FORMULA + n: _checked(part) for n, part in enumerate(parts[1::2])}
    parts[1::2] = map(chr, formulas)
    parts[::2] = map(_drawable, parts[::2])
    whole, room = "".join(parts), width * lines
    wrapped = textwrap.wrap(whole, width)
    while len(wrapped) > lines:
        room = min(room, len(whole)) - 1
        wrapped = textwrap.wrap(f"{whole[: room // 2]}…{whole[len(whole) - room // 2 :]}", width)
    if is_tex:
        wrapped = [escaped(line.translate(formulas | {ord("$"): r"\$"}), True) for line in wrapped]
        return "\n".join(wrapped)
    return "\n".join(wrapped).replace("$", r"\$").translate(formulas)


def add_fallbacks(artist: Artist) -> None:
    """Give each text, after its own fonts, others for the characters that those may lack."""
    for text in artist.findobj(Text):
        rare = [char for char in text.get_text() if not char.isascii()]
        if rare and not text.get_usetex():
            others = filter(None, map(_family_with, rare))
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *others])))


def _checked(formula: str) -> str:
    if not matplotlib.rcParams["text.usetex"]:
        try:
            MathTextParser("path").parse(formula)
        except ValueError as error:
            reason = str(error).strip().splitlines()[-1]
            raise InputError(f"cannot draw the formula {formula}: {reason}") from None
    return formula


def _drawable(text: str) -> str:
    """Characters that no font has are spelt out, so that names still differ."""
    missing = {char for char in text if not char.isascii() and not _family_with(char)}
    if missing:
        warnings.warn(
            "no installed font has some characters of a label, so the figure spells out their "
            "codes. Install one that does, such as Noto Sans CJK",
            stacklevel=1,
        )
    return text.translate({ord(char): f"[{ord(char):04X}]" for char in missing})


@functools.cache
def _family_with(char: str) -> str | None:
    for path in _font_files():
        try:
            font = font_manager.get_font(path)
            if font.get_char_index(ord(char)) and font.scalable:
                if font.family_name not in font_manager.get_font_names():
                    font_manager.fontManager.addfont(path)  # Installed since the list was cached.
                return font.family_name
        except (OSError, RuntimeError):
            continue
    return None


def _font_files() -> Iterable[str]:
    yield font_manager.findfont("DejaVu Sans")
    # TrueType first: a PDF embeds it best.
    yield from sorted(font_manager.findSystemFonts(), key=lambda p: (not p.endswith(".ttf"), p))
