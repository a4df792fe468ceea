"""CSV as spreadsheets save it: a table of boxes, or DeepLabCut's keypoints."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from latent_augment.errors import FootageError
from latent_augment.footage.labels.label import POINT_MARGIN, Label, box_around, checked_box, checked_frame, read_text

COLUMNS = ("file", "x", "y", "width", "height")
_ALIASES = {"filename": "file", "file_name": "file", "path": "file", "w": "width", "h": "height"}
_SUMS = ("total", "totals", "grand total", "subtotal", "sum", "average", "mean")


def read_table(path: Path) -> Iterator[Label]:
    """The header is the first row that names the columns, and it tells the delimiter and the kind of table."""
    text = read_text(path)
    for delimiter in ",;\t|":
        rows, individuals, header = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), [], []
        try:
            for row in rows:
                names, place = _column_names(row), f"{path}, line {rows.line_num}"
                if set(COLUMNS) <= set(names) or (names[:1] == ["coords"] and "x" in names):
                    header = names
                elif names[:1] == ["individuals"]:
                    individuals = names
                elif header[:1] == ["coords"] and any(names):
                    yield from _read_keypoints(header, individuals or [""] * len(header), row, place, path)
                elif header and any(names) and set(names).isdisjoint(_SUMS):
                    yield from _read_row(header, row, place)
        except csv.Error as error:
            raise FootageError(f"{path}, line {rows.line_num}: {error}.") from None
        if header:
            return
    raise FootageError(f"{path} has no header row with the columns file, frame, x, y, width, height, or DeepLabCut's.")


def _read_keypoints(header: list[str], individuals: list[str], row: list[str], place: str, path: Path) -> Iterator:
    """The picture's path is one cell or three, and is often out of date, so its name beside the table comes first."""
    name = "/".join(filter(None, (cell.strip() for cell in row[: header.index("x")]))).replace("\\", "/")
    beside = (
        path.with_name(name.rpartition("/")[2] or "?"),
        path.parent / name,
        *(up / name for up in path.parents[1:3]),
    )
    picture, cells = next(filter(Path.is_file, beside), None), [*row, *[""] * len(header)]
    for individual in dict.fromkeys(individuals[header.index("x") :]):
        columns = [n for n, key in enumerate(header) if key in ("x", "y") and individuals[n] == individual]
        points = np.reshape([_number(cells[n].strip() or "nan", header[n], place) for n in columns], (-1, 2))
        if np.isfinite(points).any() and individual != "single":  # which holds the landmarks of the scene
            yield Label(name, None, box_around(points + 0.5, POINT_MARGIN), place, picture=picture)


def _column_names(row: list[str]) -> list[str]:
    return [_ALIASES.get(name, name) for name in (cell.strip().lower() for cell in row)]


def _read_row(header: list[str], row: list[str], place: str) -> Iterator[Label]:
    if any(cell.strip() for cell in row[len(header) :]):
        raise FootageError(f"{place} has {len(row)} cells for {len(header)} columns. Quote cells that hold a comma.")
    cells = dict(zip(header, (cell.strip() for cell in row), strict=False))
    if any(cells.get(column) for column in COLUMNS[1:]):  # a row may list a file that has no box
        box = checked_box([_number(cells.get(column, ""), column, place) for column in COLUMNS[1:]], place)
        frame = _number(cells["frame"], "frame", place) if cells.get("frame") else None
        if not cells.get("file"):
            raise FootageError(f"{place}: the file name is empty.")
        yield Label(cells["file"].replace("\\", "/"), checked_frame(frame, place), box, place)


def _number(cell: str, column: str, place: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise FootageError(
            f"{place}: {column} is {cell!r}, which may have a decimal comma or a thousands separator. "
            "Save numbers with a decimal point and no separator."
        )
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise FootageError(f"{place}: {column} must be a number, got {cell!r}.") from None
