"""CSV as spreadsheets save it: a table of boxes, or DeepLabCut's keypoints."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latent_augment.errors import FootageError
from latent_augment.footage.labels.label import POINT_MARGIN, Label, box_around, checked_box, checked_frame, read_text

COLUMNS = ("file", "x", "y", "width", "height")
_ALIASES = {"filename": "file", "file_name": "file", "path": "file", "w": "width", "h": "height"}
_SUMS = ("total", "totals", "grand total", "subtotal", "sum", "average", "mean")


class Table(NamedTuple):
    path: Path
    delimiter: str
    head: list[list[str]]  # the rows down to the header, as they are written
    header: list[str]

    @property
    def has_keypoints(self) -> bool:
        return self.header[0] == "coords"

    @property
    def individuals(self) -> dict[str, list[int]]:
        """The columns of each one's x and y values. In a project of one animal, its name is empty."""
        named = (names for names in map(_column_names, self.head) if names[:1] == ["individuals"])
        columns = defaultdict(list)
        for n, (key, name) in enumerate(zip(self.header, next(named, [""] * len(self.header)), strict=False)):
            if key in ("x", "y"):
                columns[name].append(n)
        return columns


class Row(NamedTuple):
    cells: list[str]  # one for each column, at least
    place: str
    name: str  # of its file
    picture: Path | None  # where that lies, if the table's own place tells


def parse_table(path: Path) -> tuple[Table, list[Row]]:
    """The header is the first row that names the columns, and it tells the delimiter and the kind of table."""
    text = read_text(path)
    head: list[list[str]]
    for delimiter in ",;\t|":
        reader, table, head, rows = (
            csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True),
            None,
            [],
            [],
        )
        try:
            for cells in reader:
                names = _column_names(cells)
                if set(COLUMNS) <= set(names) or (names[:1] == ["coords"] and "x" in names):
                    table = table or Table(path, delimiter, [*head, cells], names)
                elif table is None:
                    head.append(cells)
                elif any(names) and (table.has_keypoints or set(names).isdisjoint(_SUMS)):
                    rows.append(_row(table, cells, f"{path}, line {reader.line_num}"))
        except csv.Error as error:
            raise FootageError(f"{path}, line {reader.line_num}: {error}.") from None
        if table:
            return table, rows
    raise FootageError(f"{path} has no header row with the columns file, frame, x, y, width, height, or DeepLabCut's.")


def _row(table: Table, cells: list[str], place: str) -> Row:
    path, header = table.path, table.header
    cells = cells + [""] * (len(header) - len(cells))
    if not table.has_keypoints:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise FootageError(
                f"{place} has {len(cells)} cells for {len(header)} columns. Quote cells that hold a comma."
            )
        return Row(cells, place, cells[header.index("file")].strip().replace("\\", "/"), None)
    # The picture's path is one cell or three, and is often out of date, so its name beside the table comes first.
    name = "/".join(filter(None, (cell.strip() for cell in cells[: header.index("x")]))).replace("\\", "/")
    beside = (
        path.with_name(name.rpartition("/")[2] or "?"),
        path.parent / name,
        *(up / name for up in path.parents[1:3]),
    )
    return Row(cells, place, name, next(filter(Path.is_file, beside), None))


def read_table(path: Path) -> Iterator[Label]:
    table, rows = parse_table(path)
    for row in rows:
        yield from _read_keypoints(table, row) if table.has_keypoints else _read_box(table.header, row)


def _read_keypoints(table: Table, row: Row) -> Iterator[Label]:
    header = table.header
    for individual, columns in table.individuals.items():
        points = np.reshape([number_in(row.cells[n].strip() or "nan", header[n], row.place) for n in columns], (-1, 2))
        if np.isfinite(points).any() and individual != "single":  # which holds the landmarks of the scene
            yield Label(row.name, None, box_around(points + 0.5, POINT_MARGIN), row.place, picture=row.picture)


def _column_names(row: list[str]) -> list[str]:
    return [_ALIASES.get(name, name) for name in (cell.strip().lower() for cell in row)]


def _read_box(header: list[str], row: Row) -> Iterator[Label]:
    cells, place = dict(zip(header, (cell.strip() for cell in row.cells), strict=False)), row.place
    if any(cells.get(column) for column in COLUMNS[1:]):  # a row may list a file that has no box
        box = checked_box([number_in(cells.get(column, ""), column, place) for column in COLUMNS[1:]], place)
        frame = number_in(cells["frame"], "frame", place) if cells.get("frame") else None
        if not cells.get("file"):
            raise FootageError(f"{place}: the file name is empty.")
        yield Label(row.name, checked_frame(frame, place), box, place)


def number_in(cell: str, column: str, place: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise FootageError(
            f"{place}: {column} is {cell!r}, which may have a decimal comma or a thousands separator. "
            "Save numbers with a decimal point and no separator."
        )
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise FootageError(f"{place}: {column} must be a number, got {cell!r}.") from None
