"""The file of a saved fit or prior: a zip of a JSON manifest and .npy arrays."""

import io
import json
import math
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from jaxdoe.runtime.drafts import drafted
from jaxdoe.runtime.guard import guarded
from jaxdoe.runtime.limits import require_memory
from jaxdoe.runtime.records import RECORDS, RESULTS

VERSION = 1
MANIFEST = "manifest.json"

_FORM = re.compile(r"(.+?)(\?|\{\}|\[[^\[]*\]|@\w+)?")
_PLAIN: dict[str, type] = {"text": str, "whole": int, "flag": bool}
_DTYPES = {"float": ("<f8", "<f4"), "int": ("<i8", "<i4")}
# Python's objects take up to so many times the bytes of their JSON.
_JSON_GROWTH = 32


class Saveable:
    """A result that `load` can bring back."""

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write this to a file that holds only data, for `load`. Only `force` replaces a file."""
        writer = _Writer()
        with guarded():
            content = writer.stored(self, RESULTS)
        manifest = {"format": "jaxdoe", "version": VERSION, "content": content}
        with (
            drafted(Path(path), force, "force=True") as draft,
            zipfile.ZipFile(draft, "w") as archive,
        ):
            archive.writestr(_member(MANIFEST), json.dumps(manifest, indent=1))
            for name, array in writer.arrays.items():
                with archive.open(_member(name), "w", force_zip64=array.nbytes > 2**30) as file:
                    np.lib.format.write_array(file, array, (1, 0), allow_pickle=False)


def _member(name: str) -> zipfile.ZipInfo:
    """With no date, so that one result always gives the same bytes."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def _split(form: str) -> tuple[str, str]:
    """What a form is made of, and its last suffix, if it has one."""
    match = _FORM.fullmatch(form)
    assert match
    return match[1], match[2] or ""


def _holder(value: object) -> str:
    """The name by which `RECORDS` knows an object's class. A user's own has the name ""."""
    if not type(value).__module__.startswith("jaxdoe."):
        return ""
    return type(value).__name__ + (f".{value.name}" if isinstance(value, Enum) else "")


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._latest: dict[str, object] = {}

    def stored(self, value: Any, form: str) -> object:
        """`value` as JSON, with the names of its arrays."""
        inner, suffix = _split(form)
        if inner in _DTYPES:
            array, name = np.asarray(value), f"{len(self.arrays)}.npy"
            dtype = array.dtype.str if array.dtype.str in _DTYPES[inner] else _DTYPES[inner][0]
            self.arrays[name] = array.astype(dtype, copy=False)
            return name
        match suffix[:1]:
            case "?" | "@":
                return None if value is None else self.stored(value, inner)
            case "[":
                return [self.stored(part, inner) for part in value]
            case "{":
                return {key: self.stored(part, inner) for key, part in value.items()}
        if form == "number":
            return float(value) if math.isfinite(value) else str(float(value))
        value, tags = value.item() if isinstance(value, np.generic) else value, form.split("|")
        if any(isinstance(value, _PLAIN.get(tag, ())) for tag in tags):
            return value
        for tag in tags:
            if tag in RECORDS and RECORDS[tag].holder == _holder(value):
                return self._record(value, tag)
        raise ValueError(
            f"Cannot save this, since a file has no place for a {type(value).__name__}."
        )

    def _record(self, value: object, tag: str) -> dict[str, object]:
        if tag in RESULTS.split("|"):
            self._latest = {}
        self._latest[tag], record = value, dict[str, object](type=tag)
        for name, (form, at) in RECORDS[tag].fields.items():
            part = attrgetter(at)(value) if isinstance(at, str) else at(value, self._latest)
            record[name] = self.stored(part, form)
        return record


class UsageError(ValueError):
    """The file is sound, but what was passed with it is not."""


Builder = Callable[[str, dict[str, Any], str], object]
"""Makes an object from a record's tag, its fields, and its response's name if there are several.

A field that is an attribute of the object has that attribute's name.
"""


def read_archive(path: Path, build: Builder) -> object:
    """The result in a file, with each of its records checked against `RECORDS` and then built."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        with _blamed(f"{path} is not a saved jaxdoe fit or prior, or it is cut short or damaged"):
            archive = zipfile.ZipFile(file)
            size = _JSON_GROWTH * archive.getinfo(MANIFEST).file_size
        size += 2 * sum(member.file_size for member in archive.infolist())
        require_memory(f"Loading {path}", size, "Load it on a larger machine.")
        with _blamed(f"{path} is not a saved jaxdoe fit or prior, or it is damaged"):
            manifest = json.loads(_contents(archive, MANIFEST))
            _expect(manifest["format"] == "jaxdoe", "it has another format")
            version = manifest["version"]
            _expect(type(version) is int and version > 0, "it has no version")
        if version > VERSION:
            raise ValueError(
                f"{path} has format version {version}, and this jaxdoe reads up to {VERSION}. "
                "Upgrade jaxdoe."
            )
        with _blamed(f"{path} is damaged"):
            return _Reader(archive, build).read(manifest["content"], RESULTS, "content", {}, "")


@contextmanager
def _blamed(verdict: str) -> Iterator[None]:
    """Whatever goes wrong with a file's contents is the file's fault."""
    try:
        yield
    except UsageError as error:
        raise ValueError(str(error)) from error.__cause__
    except Exception as error:
        cause = str(error).strip('".').partition("\n")[0]
        raise ValueError(f"{verdict} ({cause}). Get a new copy, or save it again.") from error


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _contents(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more is unpacked than the member says it has."""
    member = archive.getinfo(name)
    is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    _expect(is_usual, f"{name} is packed in an unknown way")
    with archive.open(member) as file:
        return file.read(member.file_size)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, build: Builder) -> None:
        self._archive, self._build, self._used = archive, build, set[str]()
        self._response = ""

    def read(self, value: Any, form: str, at: str, sizes: dict[str, int], scope: str) -> object:
        """`sizes` has the length of each named axis so far. Its names begin with a `scope`."""
        inner, suffix = _split(form)

        def measured(shape: tuple[int, ...], axes: list[str]) -> None:
            lengths = [
                int(axis) if axis.isdigit() else sizes.setdefault(scope + axis, length)
                for axis, length in zip(axes, shape, strict=False)
            ]
            is_right = len(axes) == len(shape) and tuple(lengths) == shape
            _expect(is_right, f"{at} has the wrong shape, {shape}")

        if inner in _DTYPES:
            array = self._array(value, _DTYPES[inner], at)
            measured(array.shape, suffix[1:-1].split())
            return array
        match suffix[:1]:
            case "?":
                return None if value is None else self.read(value, inner, at, sizes, scope)
            case "@":
                return self.read(value, inner, at, sizes, suffix)
            case "[":
                _expect(type(value) is list, f"{at} is not a list")
                if axis := suffix[1:-1]:
                    measured((len(value),), [axis])
                return tuple(self.read(part, inner, at, sizes, scope) for part in value)
            case "{":
                _expect(type(value) is dict, f"{at} is not a mapping")
                members = {}
                for key, part in value.items():
                    self._response = key if inner in RESULTS.split("|") else self._response
                    members[key] = self.read(part, inner, f"{at}.{key}", sizes, scope)
                return members
        if form == "number":
            _expect(
                type(value) in (int, float) or value in ("nan", "inf", "-inf"), f"{at} is no number"
            )
            return float(value)
        tags = form.split("|")
        if any(type(value) is _PLAIN.get(tag) for tag in tags):
            return value
        tag = value.get("type") if type(value) is dict else None
        _expect(tag in tags and tag in RECORDS, f"{at} is none of {', '.join(tags)}")
        assert isinstance(tag, str)
        fields, sizes = RECORDS[tag].fields, {} if tag in RESULTS.split("|") else sizes
        odd = sorted(set(value) ^ {"type", *fields})
        _expect(not odd, f"{at} lacks or should not have {', '.join(odd)}")
        parts = {}
        for name, (form, home) in fields.items():
            key = home if isinstance(home, str) and home.isidentifier() else name
            parts[key] = self.read(value[name], form, f"{at}.{name}", sizes, scope)
        return self._build(tag, parts, self._response)

    def _array(self, name: object, dtypes: tuple[str, ...], at: str) -> np.ndarray:
        """Its header is checked against its bytes before any room is made for it."""
        _expect(isinstance(name, str) and name not in self._used, f"{at} has no array of its own")
        self._used.add(name := str(name))
        stream = io.BytesIO(data := _contents(self._archive, name))
        _expect(np.lib.format.read_magic(stream) == (1, 0), f"{at} is not a .npy array")
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        _expect(dtype.str in dtypes, f"{at} holds {dtype}, not {np.dtype(dtypes[0])}")
        array = np.frombuffer(data, dtype, offset=stream.tell())
        _expect(array.size == math.prod(shape), f"{at} does not fill its shape, {shape}")
        return array.reshape(shape, order="F" if is_fortran else "C").copy("K")
