"""CSV: DeepLabCut's keypoints, with a row for each picture, or a table with a row for each box."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from latent_augment.datasets.formats.names import Pictures
from latent_augment.datasets.marks import Entry, LabelSet, Marks, Size, tagged
from latent_augment.footage.labels.tables import COLUMNS, Row, Table, number_in, parse_table


@dataclass
class _Rows(Entry):
    rows: list[tuple[Table, Row]] = field(default_factory=list)

    def marks(self, size: Size) -> Marks:
        boxes, points, poses = [np.zeros((0, 4))], [np.zeros((0, 2))], []
        for table, row in self.rows:
            pairs = _numbers(table, row).reshape(-1, 2)
            if table.has_keypoints:
                points.append(pairs)
                poses += [len(columns) // 2 for columns in table.individuals.values()]
            else:
                boxes.append(pairs.cumsum(0).reshape(1, 4))
        return Marks(np.concatenate(boxes), np.concatenate(points), poses=poses)

    def variant(self, moved: Marks, size: Size, tag: str) -> list[tuple[Path, list[str]]]:
        boxes, points, written = iter(moved.boxes), moved.points.ravel(), []
        for table, row in self.rows:
            cells, before = list(row.cells), _numbers(table, row)
            if table.has_keypoints:
                after, points = points[: len(before)], points[len(before) :]
            else:
                after = np.r_[(box := next(boxes))[:2], box[2:] - box[:2]]
            for column, old, new in zip(_columns(table), before, after, strict=True):
                if not np.isclose(old, new, rtol=0, atol=1e-6, equal_nan=True):
                    cells[column] = "" if np.isnan(new) else str(round(new, 3))
            name = table.header.index("x") - 1 if table.has_keypoints else table.header.index("file")
            cells[name] = tagged(cells[name].strip(), tag)
            written.append((table.path, cells))
        return written


def _columns(table: Table) -> list[int]:
    if table.has_keypoints:
        return [column for column, name in enumerate(table.header) if name in ("x", "y")]
    return [table.header.index(name) for name in COLUMNS[1:]]


def _numbers(table: Table, row: Row) -> np.ndarray:
    return np.array([number_in(row.cells[n].strip() or "nan", table.header[n], row.place) for n in _columns(table)])


@dataclass
class _Tables(LabelSet):
    tables: list[Table] = field(default_factory=list)

    def write_shared(self, variants: Sequence[list[tuple[Path, list[str]]]]) -> Iterator[tuple[Path, bytes]]:
        rows: dict[Path, list[list[str]]] = {table.path: [] for table in self.tables}
        for path, cells in (row for variant in variants for row in variant):
            rows[path].append(cells)
        for table in self.tables:
            if rows[table.path]:
                writer = csv.writer(text := io.StringIO(), delimiter=table.delimiter, lineterminator="\n")
                writer.writerows(table.head + rows[table.path])
                yield table.path, text.getvalue().encode()


def open_tables(root: Path, files: Sequence[Path], pictures: Pictures) -> LabelSet:
    labels = _Tables(root, notes=list(root.glob("config.yaml")), shared=list(files))
    for path in files:
        table, rows = parse_table(path)
        labels.tables.append(table)
        for row in rows:
            _numbers(table, row)  # so that a bad one stops the run before it starts
            if (picture := pictures.find(row.name, row.place, row.picture)) is None:
                labels.unmatched.append(row.name)
            else:
                entry = labels.entries.setdefault(picture, _Rows())
                assert isinstance(entry, _Rows)
                entry.rows.append((table, row))
    return labels
