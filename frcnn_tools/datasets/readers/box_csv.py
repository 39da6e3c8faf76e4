"""A table with a row for each box, as TensorFlow's tutorials, Roboflow and keras-retinanet write it."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from ... import limits
from ...errors import FrcnnError
from ...files.pictures import IMAGE_SUFFIXES
from ...files.text import open_text, read_start, require_text
from ..findings import Citation, Finding, Notation
from ..labels import Labels
from ..survey import Format
from .set_files import ParsedFile, read_set_files

_NOTATION = Notation("line {}", "xmin {}, ymin {}, xmax {}, ymax {}")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# Each column's other headings, the likeliest first, in lower case and without spaces or punctuation.
_HEADINGS = {
    "filename": ("file", "imagepath", "filepath", "path", "imagename", "image", "img", "imageid"),
    "class": ("classname", "label", "labelname", "category", "name"),
    **{corner: (short,) for corner, short in zip(_CORNERS, ("x1", "y1", "x2", "y2"), strict=True)},
    "width": ("imagewidth",),
    "height": ("imageheight",),
    "difficult": (),
}
_NEEDED = ("filename", "class", *_CORNERS)
_WITHOUT_HEADINGS = {name: index for index, name in enumerate(("filename", *_CORNERS, "class"))}
# A title may stand above the headings.
_LINES_SEARCHED = 30
_FRACTION = re.compile(r"-?\d+([.,])\d+")
_PERHAPS_THOUSANDS = re.compile(r"[1-9]\d?([.,])\d{3}")
_PLAIN_NUMBERS = "save numbers without a thousands separator"


class _Layout(NamedTuple):
    delimiter: str
    decimal_mark: str | None
    columns: dict[str, int]
    first_line: int  # of the boxes, from 0


def _decimal_mark(start: str, delimiter: str) -> str | None:
    """Where it is the comma, spreadsheets part the cells with something else. None if no number shows it."""
    if delimiter == ",":
        return "."
    cells = (cell.strip(' "') for cell in start.replace("\n", delimiter).split(delimiter))
    fractions = (_FRACTION.fullmatch(cell) for cell in cells if not _PERHAPS_THOUSANDS.fullmatch(cell))
    return next((fraction[1] for fraction in fractions if fraction), None)


def _number(text: str, column: str, decimal_mark: str | None) -> float:
    thousands = _PERHAPS_THOUSANDS.fullmatch(text)
    if thousands and thousands[1] != decimal_mark:
        raise ValueError(f"{column} is {text!r}, which may be thousands or a fraction; {_PLAIN_NUMBERS}")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        hint = f"; {_PLAIN_NUMBERS}" if re.search(r"\d[.,\s']\d{3}", text) else ""
        raise ValueError(f"{column} is {f'{text[:40]!r}, not a number' if text else 'empty'}{hint}") from None


def _headed_columns(cells: list[str]) -> dict[str, int]:
    headings = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
    found = {
        name: next((text for text in (name, *others) if text in headings), None) for name, others in _HEADINGS.items()
    }
    return {name: headings.index(text) for name, text in found.items() if text}


def _is_bare_row(cells: list[str]) -> bool:
    numbers = all(re.fullmatch(r"[-+\d\s.,eE]*", cell) for cell in cells[1:5])
    return len(cells) >= 6 and not any(cells[6:]) and cells[0].lower().endswith(IMAGE_SUFFIXES) and numbers


def _layout(start: str) -> _Layout | None:
    # Under headings that we do not know, the four numbers may be anything.
    has_other_headings = False
    for number, line in enumerate(start.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]):
        for delimiter in ",;\t|":
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
            if (columns := _headed_columns(cells)).keys() >= set(_NEEDED):
                return _Layout(delimiter, _decimal_mark(start, delimiter), columns, number + 1)
            if _is_bare_row(cells) and not has_other_headings:
                return _Layout(delimiter, _decimal_mark(start, delimiter), _WITHOUT_HEADINGS, number)
        has_other_headings |= len(re.findall(r"[^,;\t|]+", line)) >= len(_NEEDED) - 1
    return None


def _rows(file: str, layout: _Layout) -> Iterator[tuple[int, dict[str, str]]]:
    """The line and the cells of each row that holds something other than the headings."""
    with open_text(file, limits.MAX_LIST_BYTES) as text:
        lines = (require_text(line, file, number) for number, line in enumerate(text, 1))
        reader = csv.reader(islice(lines, layout.first_line, None), delimiter=layout.delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                row = {
                    name: cells[index].strip() if index < len(cells) else "" for name, index in layout.columns.items()
                }
                is_heading = row["xmin"][:1].isalpha() and _headed_columns(cells) == layout.columns
                if any(row.values()) and not is_heading and not cells[0].startswith("# "):
                    yield layout.first_line + reader.line_num, row
        except csv.Error as error:
            raise FrcnnError(f"{file}: line {layout.first_line + reader.line_num}: {error}") from None


def _add_row(labels: Labels, row: dict[str, str], line: int, decimal_mark: str | None) -> None:
    if not any(row[corner] for corner in _CORNERS):
        return  # an image without objects
    written = [_number(row[corner], corner, decimal_mark) for corner in _CORNERS]
    if 0 <= min(written) <= max(written) <= 1 and not all(value.is_integer() for value in written):
        raise ValueError("the corners are fractions of the image; write them in pixels")
    if labels.size == (0, 0):
        width, height = (_number(row.get(side) or "0", side, decimal_mark) for side in ("width", "height"))
        # Some tables give the box's own size under these headings.
        if abs(written[2] - written[0] - width) > 1 or abs(written[3] - written[1] - height) > 1:
            labels.set_size(width, height)
    hard = row.get("difficult", "").lower() in ("1", "1.0", "true")
    labels.add(row["class"], [value - 1 for value in written], line, written, hard)


def parse_table(file: str) -> ParsedFile:
    """Corners are VOC's, from which such tables are made."""
    if (layout := _layout(read_start(file))) is None:
        raise FrcnnError(f"{file}: not a table of boxes, which has the columns {', '.join(_NEEDED)}")
    images: dict[str, Labels] = {}
    findings = []
    for line, row in _rows(file, layout):
        place, name = _NOTATION.place.format(line), row["filename"]
        if not name:
            findings.append(Finding("bad-annotation", "a row names no image", citation=Citation(file, place)))
            continue
        if name not in images:
            images[name] = Labels(file, continuous=False, place=place, image_name=name)
        try:
            _add_row(images[name], row, line, layout.decimal_mark)
        except ValueError as error:
            images[name].report(str(error), place)
    return ParsedFile(list(images.values()), findings)


BOX_CSV = Format("CSV", (".csv", ".tsv"), _layout, partial(read_set_files, parse_table, _NOTATION))
