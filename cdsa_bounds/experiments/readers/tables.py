"""Delimited text, whatever its separator, decimal mark, title and blank rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from cdsa_bounds.errors import InputError
from cdsa_bounds.experiments.formulas import suggestion

MAX_BYTES = 2 * 10**9
MAX_COLUMNS = 10_000
SAMPLE_LINES = 300  # from which the layout is taken
SEPARATORS = ("\t", ";", "|", ",", " ")  # the rarest inside a cell comes first

DECIMAL = r"[-+−]?\d*{}\d+([eE][-+]?\d+)?"
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+")  # a comma that may mark thousands
MISSING = r"nan|n/a|null|-?inf|#[a-z/0]+[!?]?|[-?]"
FRACTION = r"(\d+)\s*/\s*(\d+)"

Row = list[str]


@dataclass(frozen=True)
class Table:
    """Cells under their header, indexed by their row in the file."""

    source: str
    cells: pd.DataFrame
    decimal: str = "."
    row_names: pd.Series | None = None

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, *wanted: str) -> str | None:
        """The column with one of these names, in any letter case."""
        for name in wanted:
            matches = [name] if name in self.names else [found for found in self.names if fold(found) == fold(name)]
            if len(matches) > 1:
                raise InputError(f"{self.source}: columns {matches[0]!r} and {matches[1]!r} both match; rename one")
            if matches:
                return matches[0]
        return None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.source}: no column is named {name!r}; {suggestion(name, self.names)}")
        return found

    def texts(self, name: str) -> pd.Series:
        column = self.cells[name]
        texts = column.astype(str).str.strip()
        self.refuse(name, column.isna() | (texts == ""), "fill it in, or remove the row")
        return texts

    def numbers(self, name: str, finite: bool = True) -> np.ndarray:
        column = self.cells[name]
        values = column.astype(float) if pd.api.types.is_numeric_dtype(column) else self._convert(column)
        bad = ~np.isfinite(values) if finite else values.isna() & (column.astype(str).str.lower() != "nan")
        mend = f"give a number, with {self.decimal!r} as its decimal mark and no thousands separator"
        self.refuse(name, bad | column.isna(), f"{mend}, or leave out the {'column' if bad.all() else 'row'}")
        return values.to_numpy()

    def labels(self, name: str) -> np.ndarray:
        """Numbers if nearly every cell is one, so that 1 and 1.0 agree and a stray word is refused. Otherwise texts."""
        texts = self.texts(name)
        counts = texts.value_counts()
        if pd.api.types.is_bool_dtype(self.cells[name]) or counts[counts.index.map(is_number)].sum() > 0.8 * len(texts):
            return self.numbers(name)
        self.refuse(name, texts.str.fullmatch(MISSING, case=False), "fill it in, or remove the row")
        return texts.to_numpy(object)

    def refuse(self, name: str, bad: pd.Series | np.ndarray, mend: str) -> None:
        for row in np.flatnonzero(bad)[:1]:
            cell = self.cells[name].iloc[row]
            seen = "is empty" if pd.isna(cell) or not str(cell).strip() else f"holds {str(cell)[:40]!r}"
            raise InputError(f"{self.source}: row {self.cells.index[row]}, column {name!r} {seen}; {mend}")

    def _convert(self, column: pd.Series) -> pd.Series:
        text = column.astype(str).str.strip().str.replace("−", "-")
        if self.decimal == ",":
            text = text.mask(text.str.contains(".", regex=False)).str.replace(",", ".")
        parts = text.str.extract(f"^{FRACTION}$").astype(float)
        numbers = text.where(pd.to_numeric(text, errors="coerce").notna()).astype(float)  # astype rounds correctly
        return numbers.fillna(parts[0] / parts[1])


def fold(name: object) -> str:
    return re.sub(r"[\s_]+", " ", str(name).strip().casefold())


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(DECIMAL.format("[.,]?") + r"\.?|" + FRACTION, cell))


@contextmanager
def reading(path: Path, source: str, limit: int = MAX_BYTES) -> Iterator[None]:
    """Turns the failures of reading a text file into messages."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{source}: the file is over the limit of {limit:,} bytes; use a smaller one")
        yield
    except UnicodeDecodeError:
        raise InputError(
            f"{source}: the file is not UTF-8 text; save it as UTF-8 (in a spreadsheet, CSV UTF-8)"
        ) from None
    except OSError as error:
        raise InputError(f"{source}: cannot read {path} ({error.strerror}); check the path") from None


def under_header(*names: str) -> Callable[[Sequence[Row]], tuple[int, bool]]:
    """For `read_table`: the header is the first row that holds all of `names`, or else the first full one."""

    def locate(rows: Sequence[Row]) -> tuple[int, bool]:
        width = usual_width(rows)
        wide = [j for j, row in enumerate(rows) if len(row) >= width and all(row[1:])] or [0]
        named = (j for j in wide if {fold(name) for name in names} <= {fold(cell) for cell in rows[j]})
        return next(named, wide[0]), True

    return locate


def usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(len(row) for row in rows if row)
    return max(counts, key=lambda width: (counts[width], width))


def read_table(path: Path, key: str, locate: Callable[[Sequence[Row]], tuple[int, bool]]) -> Table:
    """`locate` sees the first rows, and tells where the table starts and whether that row is a header."""
    source = f"{key} ({path.name})"
    with reading(path, source):
        with path.open(encoding="utf-8-sig") as file:
            lines = list(islice(file, SAMPLE_LINES))
        try:
            separator, rows = _split(lines, source)
            start, has_header = locate(rows)
            width = max(len(row) for row in rows[start:])
            if width > MAX_COLUMNS:
                raise InputError(f"{source}: the table is over the limit of {MAX_COLUMNS:,} columns; use fewer")
            decimal = _decimal_mark(separator, rows[start + has_header :])
            cells = pd.read_csv(
                path,
                encoding="utf-8-sig",
                sep=r"\s+" if separator == " " else separator,
                decimal="." if separator == "," else decimal,
                names=range(max(width, *(line.count(separator) + 1 for line in lines[start:] if separator != " "), 1)),
                skiprows=start + has_header,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
        except (csv.Error, pd.errors.ParserError) as error:
            raise InputError(f"{source}: {str(error).strip()}; give every row the same columns") from None
    cells.index += start + has_header + 1
    header = rows[start] if has_header else [str(j + 1) for j in range(usual_width(rows[start:]))]
    return _tidy(Table(source, cells, decimal), header)


def frame_table(frame: pd.DataFrame, key: str) -> Table:
    """A DataFrame, read as its CSV would be. A named index counts as a column."""
    frame = frame.reset_index(drop=not any(frame.index.names))
    cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return _tidy(Table(key, cells), [str(name).strip() for name in frame.columns])


def _split(lines: list[str], source: str) -> tuple[str, list[Row]]:
    """The separator that gives most lines several cells, and the lines cut at it."""
    if not any(re.search(r"\w", line) for line in lines):
        raise InputError(f"{source}: the file holds no table; check the path")
    for separator in (*SEPARATORS, ","):
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        rows = [[cell.strip() for cell in row] for row in rows]
        for row in rows:
            while row and not row[-1]:
                row.pop()
        if any(rows) and usual_width(rows) > 1:
            break
    return separator, rows


def _decimal_mark(separator: str, rows: list[Row]) -> str:
    cells = [cell for row in rows for cell in row]
    commas = [cell for cell in cells if re.fullmatch(DECIMAL.format(","), cell)]
    if separator == ";":
        points = [cell for cell in cells if re.fullmatch(DECIMAL.format(r"\."), cell)]
        return "." if len(points) > len(commas) else ","
    return "." if all(GROUPED.fullmatch(cell) for cell in commas) else ","


def _is_index(name: str, column: pd.Series) -> bool:
    """Whether this first column is one that pandas wrote: with no name, or as `index` and counting up."""
    counts_up = pd.api.types.is_numeric_dtype(column) and (column % 1 == 0).all() and (column.diff()[1:] > 0).all()
    return fold(name) in ("", "unnamed: 0") or (fold(name) == "index" and bool(counts_up))


def _tidy(table: Table, header: Row) -> Table:
    """Names the columns, and drops blank rows, empty unnamed columns and a row index."""
    cells = table.cells
    for column in cells.columns:
        if not pd.api.types.is_numeric_dtype(cells[column]):
            cells[column] = cells[column].mask(cells[column].astype(str).str.strip() == "")
    cells = cells.dropna(how="all")
    if cells.empty:
        raise InputError(f"{table.source}: the table has no rows below its header; add them")
    names = dict(enumerate(header + [""] * (cells.shape[1] - len(header))))
    names = {j: name for j, name in names.items() if name or cells[j].notna().any()}
    first = min(names)
    row_names = cells[first] if len(names) > 1 and _is_index(names[first], cells[first]) else None
    if row_names is not None:
        del names[first]
    for j in (j for j, name in names.items() if not name):
        row = cells[j].first_valid_index()
        raise InputError(
            f"{table.source}: row {row} has a cell in column {j + 1}, which has no name; name or remove it"
        )
    for name, count in Counter(names.values()).most_common(1):
        if count > 1:
            raise InputError(f"{table.source}: {count} columns are named {name!r}; rename them")
    return Table(table.source, cells[list(names)].set_axis(list(names.values()), axis=1), table.decimal, row_names)
