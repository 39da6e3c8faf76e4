"""The record, kept in an output folder, of the files that we wrote there. Only what it proves is ours."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from zlib_ng.zlib_ng import crc32

RECORD_SUFFIX = ".written"
_PICTURES, _STAMPED_BYTES = (".jpg", ".jpeg", ".png"), 1 << 14
_RELEASE_030_NAME = re.compile(r"index\.html|[\w.-]+\.jpg|gallery/[\w-]+\.(jpg|js|css)")

Record = set[tuple[str, str | None]]  # a path below the folder, with `/`, and its stamp if one was kept


def record_path(folder: Path, kind: str) -> Path:
    return folder / f".frcnn-{kind}{RECORD_SUFFIX}"


def stamp(path: str | Path) -> str:
    """Survives a copy of the folder, and changes when the user edits the file or puts another in its place."""
    if os.path.islink(path):
        return "link"
    with open(path, "rb", buffering=0) as file:
        # A label can be corrected without a change of length; a picture cannot, so its start will do.
        content = file.read(_STAMPED_BYTES) if os.fspath(path).lower().endswith(_PICTURES) else file.read()
        return f"{os.fstat(file.fileno()).st_size} {crc32(content):x}"


def encode_record(record: Record) -> bytes:
    return json.dumps({"version": 1, "files": sorted(record, key=lambda item: item[0])}).encode()


def _gallery_of_release_030(folder: Path) -> Record:
    """That release kept a plain list, which a user's own file of the same name must not pass for."""
    listing, script = "gallery/files.txt", "gallery/index.js"
    try:
        with open(folder / script, "rb") as file:
            if not file.read(32).startswith(b'startGallery(...[{"sections":'):
                return set()
        names = (folder / listing).read_text("utf-8", "replace").splitlines()
    except OSError:
        return set()
    return {(name, None) for name in (listing, *filter(_RELEASE_030_NAME.fullmatch, names)) if script in names}


def read_record(folder: Path, kind: str) -> Record:
    try:
        files = json.loads(record_path(folder, kind).read_bytes())["files"]
        return {(name, kept) for name, kept in files if not Path(name).anchor and ".." not in Path(name).parts}
    except FileNotFoundError:
        return _gallery_of_release_030(folder) if kind == "gallery" else set()
    except (ValueError, LookupError, TypeError):
        return set()


def still_ours(folder: Path, record: Record) -> Record:
    """Those of the record's files that are there, as we wrote them."""
    return {
        (name, kept)
        for name, kept in record
        if (os.path.isfile(path := os.path.join(folder, name)) or os.path.islink(path)) and kept in (None, stamp(path))
    }


def written_names(folder: Path, listing: Iterable[str]) -> set[str]:
    """Every path that a command recorded in `folder`, given the names that it holds."""
    kinds = {
        name.removeprefix(".frcnn-").removesuffix(RECORD_SUFFIX)
        for name in listing
        if name.endswith(RECORD_SUFFIX) or name == "gallery"
    }
    return {name for kind in kinds for name, _ in read_record(folder, kind)}
