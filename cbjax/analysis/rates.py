"""Rates as theorems write them: "√(KT ln N)", "T^(2/3)", "d·sqrt(T)·ln(T/d)", "a + b·ln T"."""

import dataclasses
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cbjax.core import InputError

SYMBOLS = {
    "T": ("horizon",),
    "K": ("env.num_actions", "num_actions"),
    "N": ("env.num_functions", "env.num_policies"),
    "d": ("env.dimension",),
    "S": ("env.num_contexts",),
    "ε": ("env.epsilon",),
    "Δ": ("env.gap",),
    "L*": ("L*",),
    "R*": ("R*",),
}
"""The paths that each symbol may stand for."""

_LONGEST = 200
_WORDS = {"sqrt": "√", "log": "ln", "**": "^", "·": "*", "×": "*", "−": "-", "horizon": "T"}
_WORDS |= {"epsilon": "ε", "gap": "Δ"}
_TOKEN = re.compile(
    r"(?:env|learners|feedback)(?:\.\w+)+|sqrt|log|ln|horizon|epsilon|gap|[LR]\*|\*\*"
    r"|[0-9]*\.?[0-9]+(?:e-?[0-9]+)?|\S"
)
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_FUNCTIONS = {"√": np.sqrt, "ln": np.log, "-": np.negative}

_Formula = Callable[[Mapping[str, Any]], Any]


@dataclasses.dataclass(frozen=True)
class Rate:
    """A formula in symbols and swept paths."""

    names: dict[str, bool]
    """What it mentions, in order, and whether only ever as the whole argument of ln."""
    has_constant: bool
    """Whether it starts with "a +", a constant that may have any value."""
    formula: _Formula

    def __call__(self, values: Mapping[str, Any]) -> np.ndarray:
        """Its value without the free constants a and b; NaN where it has none."""
        with np.errstate(all="ignore"):
            result = np.asarray(self.formula(values), float)
        return np.where(np.isfinite(result), result, np.nan)


def read_rate(text: str) -> Rate:
    """The rate that this text states, or a refusal that says where it stops making sense."""
    if len(text) > _LONGEST:
        raise InputError(f"a formula has at most {_LONGEST} characters, not {len(text):,}")
    tokens = [_WORDS.get(token, token) for token in _TOKEN.findall(text)]
    has_constant = tokens[:2] == ["a", "+"]
    tokens = tokens[2 * has_constant :]
    reader = _Reader(["1", *tokens[1:]] if tokens[:1] == ["b"] else tokens, text)
    formula = reader.sum()
    reader.expect("")
    return Rate(reader.names, has_constant, formula)


def terms_of(text: str) -> list[str]:
    """The parts of a formula that its outermost + signs separate."""
    terms, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "+" and not depth:
            terms.append("")
        else:
            terms[-1] += character
    return [term.strip() for term in terms]


class _Reader:
    """Recursive descent. Factors side by side multiply, and √ and ln take the next factor."""

    def __init__(self, tokens: list[str], text: str) -> None:
        self._left, self._text = ["", *reversed(tokens)], text
        self.names: dict[str, bool] = {}

    def sum(self) -> _Formula:
        total = self._product()
        while self._left[-1] in ("+", "-"):
            total = _applied(_OPERATORS[self._left.pop()], total, self._product())
        return total

    def _product(self) -> _Formula:
        total, sign = self._factor(), "*"
        while self._left[-1] not in ("+", "-", ")", ""):
            if sign == "/" and self._left[-1] not in ("*", "/"):
                raise InputError(
                    f"it is unclear what {self._text!r} divides by. Write T/(2K) or (T/2) K"
                )
            sign = self._left.pop() if self._left[-1] in ("*", "/") else "*"
            total = _applied(_OPERATORS[sign], total, self._factor())
        return total

    def _factor(self) -> _Formula:
        if self._left[-1] == "-":
            return _applied(_FUNCTIONS[self._left.pop()], self._factor())
        base = self._atom()
        if self._left[-1] != "^":
            return base
        self._left.pop()
        return _applied(np.power, base, self._factor())

    def _atom(self, is_logged: bool = False) -> _Formula:
        token = self._left[-1]
        if token in ("√", "ln"):
            self._left.pop()
            is_alone = self._left[-1] != "(" or self._left[-3:-2] == [")"]
            return _applied(_FUNCTIONS[token], self._atom(token == "ln" and is_alone))
        if token == "(":
            self._left.pop()
            inside = self._atom(True) if is_logged else self.sum()
            self.expect(")")
            return inside
        if token in SYMBOLS or token.startswith(("env.", "learners.", "feedback.")):
            self.names[token] = self.names.get(self._left.pop(), True) and is_logged
            return lambda values: np.asarray(values[token], float)
        if not re.match(r"\.?[0-9]", token):
            raise self._refusal()
        number = np.float64(self._left.pop())
        return lambda values: number

    def expect(self, token: str) -> None:
        if self._left[-1] != token:
            raise self._refusal()
        self._left.pop()

    def _refusal(self) -> InputError:
        place = f"at {self._left[-1]!r}" if self._left[-1] else "to its end"
        return InputError(
            f"cannot read the formula {self._text!r} {place}. It may use numbers, + - * / ^, sqrt, "
            f'ln, paths such as env.gap, and {", ".join(SYMBOLS)}, and may start with "a + b"'
        )


def _applied(function: Callable[..., Any], *parts: _Formula) -> _Formula:
    return lambda values: function(*(part(values) for part in parts))
