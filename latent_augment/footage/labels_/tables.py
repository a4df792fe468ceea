"""The user's boxes, from COCO JSON or from CSV as spreadsheets save it."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from latent_augment.errors import FootageError

COLUMNS = ("file", "x", "y", "width", "height")
_ALIASES = {"filename": "file", "file_name": "file", "path": "file", "w": "width", "h": "height"}


@dataclass(frozen=True)
class Label:
    file: str
    frame: int | None
    box: tuple[float, float, float, float]  # xyxy, in pixels of the upright original
    place: str  # where it was read, for messages


def read_labels(path: Path) -> list[Label]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FootageError(f"Cannot read the boxes in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FootageError(f'{path} is not UTF-8 text. Save the boxes as "CSV UTF-8" or as COCO JSON.') from None
    labels = list(_read_coco(text, path) if path.suffix.lower() == ".json" else _read_csv(text, path))
    if not labels:
        raise FootageError(f"{path} holds no boxes.")
    if all(max(label.box) <= 2 for label in labels):
        raise FootageError(f"The boxes in {path} look like fractions of the picture. Give them in pixels.")
    return labels


def _label(file: str, frame: float | None, x: float, y: float, width: float, height: float, place: str) -> Label:
    if not file:
        raise FootageError(f"{place}: the file name is empty.")
    if frame is not None and not (frame >= 0 and float(frame).is_integer()):
        raise FootageError(f"{place}: frame must be a whole number from 0, got {frame:g}.")
    if not math.isfinite(x + y + width + height):
        raise FootageError(f"{place}: a box needs finite numbers, got {x:g}, {y:g}, {width:g}, {height:g}.")
    if width <= 0 or height <= 0:
        raise FootageError(f"{place}: a box needs a positive width and height, got {width:g} by {height:g}.")
    return Label(file.replace("\\", "/"), None if frame is None else int(frame), (x, y, x + width, y + height), place)


def _read_coco(text: str, path: Path) -> Iterator[Label]:
    try:
        coco = json.loads(text)
        images = {image["id"]: image for image in coco["images"]}
        annotations = [annotation for annotation in coco["annotations"] if not annotation.get("iscrowd")]
        categories = {annotation.get("category_id") for annotation in annotations}
        if len(categories) > 1:
            raise FootageError(f"{path} has boxes of {len(categories)} categories. Keep only the one to learn.")
        for n, annotation in enumerate(annotations):
            image = images[annotation["image_id"]]
            x, y, width, height = map(float, annotation["bbox"])
            place = f"{path}, annotation {annotation.get('id', n)}"
            yield _label(image["file_name"], image.get("frame_id"), x, y, width, height, place)
    except FootageError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise FootageError(
            f"{path} is not COCO JSON ({type(error).__name__}: {error}). It needs images with id and file_name, "
            "and annotations with image_id and bbox."
        ) from None


def _read_csv(text: str, path: Path) -> Iterator[Label]:
    """The header is the first row that names the columns, and it tells the delimiter."""
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            header = next((names for row in rows if set(COLUMNS) <= set(names := _column_names(row))), None)
            if header:
                for row in rows:
                    if any(cell.strip() for cell in row) and _column_names(row) != header:
                        yield from _read_row(header, row, f"{path}, line {rows.line_num}")
                return
        except csv.Error as error:
            raise FootageError(f"{path}, line {rows.line_num}: {error}.") from None
    raise FootageError(f"{path} has no header row with the columns file, frame, x, y, width, height.")


def _column_names(row: list[str]) -> list[str]:
    return [_ALIASES.get(name, name) for name in (cell.strip().lower() for cell in row)]


def _read_row(header: list[str], row: list[str], place: str) -> Iterator[Label]:
    if any(cell.strip() for cell in row[len(header) :]):
        raise FootageError(f"{place} has {len(row)} cells for {len(header)} columns. Quote cells that hold a comma.")
    cells = dict(zip(header, (cell.strip() for cell in row), strict=False))
    if any(cells.get(column) for column in COLUMNS[1:]):  # a row may list a file that has no box
        x, y, width, height = (_number(cells.get(column, ""), column, place) for column in COLUMNS[1:])
        frame = _number(cells["frame"], "frame", place) if cells.get("frame") else None
        yield _label(cells.get("file", ""), frame, x, y, width, height, place)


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
