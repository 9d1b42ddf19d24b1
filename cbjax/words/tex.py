"""Any text as LaTeX source that prints it."""

import re
import unicodedata

_FORMULA = re.compile(r"((?<!\\)\$[^$]+(?<!\\)\$)")
_RAISED, _LEVEL = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-"
_SIGNS = {"≤": "leq", "≥": "geq", "±": "pm", "×": "times", "·": "cdot", "√": "surd", "∞": "infty"}
_SIGNS |= {"≈": "approx", "→": "to", "ε": "varepsilon", "λ": "lambda", "Λ": "Lambda", "ℓ": "ell"}
_SIGNS |= {c: unicodedata.name(c).split()[-1].lower() for c in "αβγδζηθικμνξπρστυφχψω"}
_SIGNS |= {c: unicodedata.name(c).split()[-1].title() for c in "ΓΔΘΞΠΣΥΦΨΩ"}
_ESCAPES = str.maketrans(
    {char: rf"\ensuremath{{\{name}}}" for char, name in _SIGNS.items()}
    | {char: rf"\ensuremath{{{char}}}" for char in "<>|"}
    | {char: "\\" + char for char in "&%$#_{}"}
    # After the \\ that ends a row, a bare [ or * would be read as its option.
    | {char: f"{{{char}}}" for char in "[*`"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": r"\ensuremath{-}", "–": r"\textendash{}", "…": r"\dots{}", '"': "''"}
)


def pieces(text: str, math: bool) -> list[str]:
    """Printable text at the even places and, if asked for, the `$…$` formulas between them."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    if not math:
        return [printable]
    parts = _FORMULA.split(printable)
    return [part if place % 2 else part.replace(r"\$", "$") for place, part in enumerate(parts)]


def escaped(text: str, math: bool = False) -> str:
    """Greek letters and common signs need no package. With `math`, formulas pass unchanged."""
    parts = enumerate(pieces(text, math))
    return "".join(part if place % 2 else _words(part) for place, part in parts)


def _words(text: str) -> str:
    text = re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))
    level = str.maketrans(_RAISED, _LEVEL)
    return re.sub(
        f"[{_RAISED}]+", lambda run: rf"\textsuperscript{{{run[0].translate(level)}}}", text
    )
