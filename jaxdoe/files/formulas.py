"""The formulas in an .xlsx file that a program wrote and no spreadsheet has computed."""

import io
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree


def uncomputed_cells(data: bytes, sheet: str) -> Iterator[tuple[int, int]]:
    """Each such cell's row and column, from 0.

    Its value is missing, or is 0 in a workbook that asks to be calculated when it is opened.
    """
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return
    with zipfile.ZipFile(file) as archive:
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
            return
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(one for one in book.iterfind(".//{*}sheet") if one.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        text = archive.read("xl/" + target.lstrip("/").removeprefix("xl/"))
    if b"f>" not in text:
        return
    is_fresh = any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(text)):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                column = _column(cell.get("r", "")) if "r" in cell.attrib else column + 1
                value = cell.findtext("{*}v", "")
                is_missing = not value and cell.get("t") not in ("str", "inlineStr")
                if cell.find("{*}f") is not None and (is_missing or (is_fresh and value == "0")):
                    yield row, column
            element.clear()


def _column(reference: str) -> int:
    letters = reversed(reference.rstrip("0123456789").upper())
    return sum((ord(letter) - ord("A") + 1) * 26**k for k, letter in enumerate(letters)) - 1
