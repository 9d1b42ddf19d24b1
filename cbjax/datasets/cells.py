"""Whether a column holds numbers or categories, and what each of its cells means."""

import dataclasses
import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cbjax.core import InputError
from cbjax.datasets.options import Decimal
from cbjax.datasets.table import TEXT, Table

_EMPTY = ("", "?")
_MISSING = (*_EMPTY, "na", "n/a", "#n/a", "nan", "<na>", "null")
_MISSING_NUMBER = (*_MISSING, "none", "-", "--", ".", "–", "—")
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def _pattern(point: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)"
    return rf"[-+−]?(?:(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


_NUMBER: dict[Decimal, str] = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_ANY_NUMBER = f"(?:{_NUMBER['.']}|{_NUMBER[',']})"
_AMOUNT = rf"[-+(]?[$€£¥]?\s?{_ANY_NUMBER}\s?[%$€£¥]?[-)]?"
_FEWEST_CODES = 3


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return re.fullmatch(_ANY_NUMBER, " ".join(cell.lower().split())) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor missing."""
    return cell.lower() not in _MISSING_NUMBER and not is_number(cell)


def spelt(value: Any) -> str:
    """A value as text, and a date without the midnight that Python gives it."""
    return "" if value is None else str(value).removesuffix(" 00:00:00")


@dataclasses.dataclass(frozen=True)
class Categories:
    """A column of names: each row's index into `levels`, or −1 where it is missing."""

    codes: np.ndarray
    levels: list[str]


class Cells:
    """Reads a table's columns as finite numbers (NaN where missing) or as categories."""

    def __init__(self, table: Table, categorical: Iterable[str] = ()) -> None:
        self.table = table
        self.categorical = set(table.find_all(categorical))
        self.marks: dict[str, Decimal] = {}
        """The decimal mark of each column that was read and showed one."""
        self.amounts: set[str] = set()
        """The columns that were read and had a currency or a percent sign."""

    def is_declared(self, name: str) -> bool:
        """Whether the user or the source says that a column holds categories, as written."""
        dtype = self.table.frame[name].dtype
        return name in self.categorical or isinstance(dtype, pd.CategoricalDtype)

    def holds_times(self, name: str) -> bool:
        column = self.table.frame[name]
        return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime")

    def read(self, name: str) -> np.ndarray | Categories:
        """One column, as whatever it holds. A mixture that could be misread is refused."""
        if self.is_declared(name):
            return self.categories(name, is_exact=True)
        if self.holds_times(name):
            return self.times(name)
        if (values := self._plain(name, None)) is not None:
            return values
        codes, words = self._distinct(name, "NFKC")
        lower, factor = self._bare(name, words.str.lower())
        blank = lower.isin(_MISSING_NUMBER).to_numpy(bool)
        numeric = lower.str.fullmatch(_ANY_NUMBER).to_numpy(bool)
        if (blank | numeric).all() and numeric.any():
            return factor * self._parse(name, codes, lower, numeric, None)
        self._refuse_stray_words(name, lower, codes, blank, numeric)
        return _categories(codes, words, lower.isin(_MISSING))

    def numbers(self, name: str, decimal: Decimal | None = None) -> np.ndarray:
        """A column that must hold numbers. True and yes are 1; false and no are 0."""
        if (values := self._plain(name, decimal)) is not None:
            return values
        codes, words = self._distinct(name, "NFKC")
        lower, factor = self._bare(name, words.str.lower().replace(_TRUTHS))
        numeric = lower.str.fullmatch(_ANY_NUMBER).to_numpy(bool)
        if (stray := ~numeric & ~lower.isin(_MISSING_NUMBER).to_numpy(bool)).any():
            raise self.table.refusal(
                name, int(stray[codes].argmax()), "is not a number. Correct it"
            )
        return factor * self._parse(name, codes, lower, numeric, decimal)

    def times(self, name: str) -> np.ndarray:
        """A column of dates or times as seconds since 1970, in UTC unless they name a zone."""
        column = self.table.frame[name]
        if not self.holds_times(name):
            texts = self.categories(name, is_exact=False)
            column = pd.Series(np.array([*texts.levels, None], object)[texts.codes])
        times = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
        if (wrong := times.isna() & column.notna()).any():
            raise self.table.refusal(name, int(wrong.argmax()), "is not a date such as 2024-01-31")
        return since_1970(times)

    def categories(self, name: str, *, is_exact: bool) -> Categories:
        """A column as names. If exact, "NA" is a name like any other, and "x²" is not "x2"."""
        codes, words = self._distinct(name, "NFC" if is_exact else "NFKC")
        return _categories(codes, words, words.str.lower().isin(_EMPTY if is_exact else _MISSING))

    def _distinct(self, name: str, form: str) -> tuple[np.ndarray, pd.Series]:
        """The distinct cells as text, in order of appearance, and each row's index into them."""
        try:
            codes, distinct = pd.factorize(self.table.frame[name], use_na_sentinel=False)
            words = pd.Series(distinct)
            words = words.map(spelt, na_action="ignore") if words.dtype.kind in "mM" else words
            words = words.astype(TEXT).fillna("")
        except (TypeError, NotImplementedError, UnicodeError, pa.ArrowInvalid) as error:
            held = "binary data" if isinstance(error, ValueError) else "lists or records"
            raise InputError(
                f"column {name!r} holds {held}. Turn it into numbers or text, or list it in drop"
            ) from error
        return codes, words.str.normalize(form).str.replace("\xa0", " ").str.strip()

    def _bare(self, name: str, words: pd.Series) -> tuple[pd.Series, float]:
        """The words without a currency or percent sign that all but zeros have, and its factor."""
        amounts = words[~words.isin(_MISSING_NUMBER) & ~words.str.fullmatch(r"0[.,]?0*")]
        for sign in "$€£¥%" if len(amounts) and amounts.str.fullmatch(_AMOUNT).all() else "":
            if amounts.str.contains(sign, regex=False).all():
                self.amounts.add(name)
                bare = words.str.replace(rf"\s?[{sign}]\s?", "", regex=True)
                return bare.str.replace(
                    r"^\((.*)\)$", r"-\1", regex=True
                ), 0.01 if sign == "%" else 1
        return words, 1

    def _plain(self, name: str, decimal: Decimal | None) -> np.ndarray | None:
        """The column, if its type is a number or its text is as programs write numbers."""
        column = self.table.frame[name]
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        if column.dtype == TEXT:
            mark = self.table.layout.decimal or decimal
            if mark == "," or (mark is None and "," in self._marks_in_use):
                return None
            try:
                texts = pa.array(column.mask(column.isin(("", "?", "NA"))))
                texts[:100].cast(pa.float64())  # Failing is slow, so fail on a few.
                values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                return None
            if column.str.contains(".", regex=False).any():
                self.marks[name] = "."
            return self._finite(name, values)
        if column.dtype.kind in "fiu":
            return self._finite(name, column.to_numpy(float, na_value=np.nan))
        return None

    def _finite(self, name: str, values: np.ndarray) -> np.ndarray:
        if np.isinf(values).any():
            cure = "is not finite. Put a number there, or leave the cell empty"
            raise self.table.refusal(name, int(np.isinf(values).argmax()), cure)
        return values

    def _parse(
        self,
        name: str,
        codes: np.ndarray,
        words: pd.Series,
        numeric: np.ndarray,
        decimal: Decimal | None,
    ) -> np.ndarray:
        def refusal(where: pd.Series, problem: str) -> InputError:
            return self.table.refusal(name, int((codes == where.idxmax()).argmax()), problem)

        numbers, decimal = words[numeric], self.table.layout.decimal or decimal
        fits = {mark: numbers.str.fullmatch(pattern) for mark, pattern in _NUMBER.items()}
        mark = decimal or max(fits, key=lambda mark: fits[mark].sum())
        if not fits[mark].all():
            problem = f"does not have the decimal mark {mark!r}. Use one mark, or set decimal"
            raise refusal(~fits[mark], problem)
        commas = numbers.str.contains(",")
        if numbers.str.contains("[.,]").any():
            if fits["."].all() and fits[","].all() and not decimal:
                if len(self._marks_in_use) == 1:
                    [mark] = self._marks_in_use
                elif commas.any():
                    raise refusal(
                        commas,
                        "may have a decimal comma or a thousands separator. "
                        'Write it without the comma, or set decimal to "," or "."',
                    )
            self.marks[name] = mark
        note = f"read {mark!r} as the decimal mark"
        if (mark == "," or commas.any()) and note not in self.table.notes:
            self.table.notes.append(note)
        plain = numbers.str.replace("−", "-").str.replace(rf"[^-+\da-z{mark}]", "", regex=True)
        values = np.full(len(words), np.nan)
        values[numeric] = plain.str.replace(",", ".").to_numpy(object).astype(float)
        return self._finite(name, values[codes])

    @functools.cached_property
    def _marks_in_use(self) -> set[Decimal]:
        """The decimal marks of the cells, anywhere in the table, that can be read only one way."""
        marks: set[Decimal] = set()
        for _, column in self.table.frame[:1000].select_dtypes(["object", "string"]).items():
            cells = {cell.lower() for cell in column.tolist() if isinstance(cell, str)}
            news = [cell for cell in cells if "," in cell or cell.count(".") > ("." in marks)]
            if news and not any(map(is_word, cells)):
                fits = ([m for m in _NUMBER if re.fullmatch(_NUMBER[m], cell)] for cell in news)
                marks |= {fit[0] for fit in fits if len(fit) == 1}
        return marks

    def _refuse_stray_words(
        self, name: str, words: pd.Series, codes: np.ndarray, blank: np.ndarray, numeric: np.ndarray
    ) -> None:
        """Codes such as 2, 4, "more" or 113803, "PC 17599" are text; a stray word is an error."""
        stray = ~(blank | numeric)
        counts = np.bincount(codes)
        amounts = words.str.fullmatch(_AMOUNT).to_numpy(bool)
        share = counts[amounts].sum() / max(counts[~blank].sum(), 1)
        is_typo = counts[stray].sum() == 1 and share > 0.5
        if not (share > 0.9 or is_typo or (amounts.sum() > 10 and amounts.sum() > stray.sum())):
            return
        # Units and words for "missing" are few, and neither a letter alone nor one with digits.
        endings = words[stray].str.replace(f"^{_AMOUNT}", "", regex=True)
        if endings[endings.str.fullmatch(r"[a-z](?:.*\d.*)?")].nunique() < _FEWEST_CODES:
            raise self.table.refusal(
                name,
                int(stray[codes].argmax()),
                "is not a plain number, in a column of numbers. Correct it or leave the cell "
                "empty; if the column holds categories, list it in categorical",
            )
        self.table.notes.append(f"read {name!r} as text: it mixes numbers with codes")


def since_1970(times: pd.Series) -> np.ndarray:
    """Times in UTC as seconds, with NaN for any that is missing."""
    seconds = (times.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
    return seconds.to_numpy(float, na_value=np.nan)


def _categories(codes: np.ndarray, words: pd.Series, missing: pd.Series) -> Categories:
    merged, levels = pd.factorize(words.mask(missing))
    return Categories(merged[codes], list(levels))
