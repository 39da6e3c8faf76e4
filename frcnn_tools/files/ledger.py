"""The list that `frcnn visualize` keeps of the files that it wrote in a folder."""

import re
from pathlib import Path

ASSETS = "gallery"
LEDGER = f"{ASSETS}/files.txt"
_OWN_NAME = re.compile(rf"index\.html|[\w.-]+\.jpg|{re.escape(ASSETS)}/[\w-]+\.(jpg|js|css)")


def gallery_files(folder: Path) -> set[str]:
    """Paths below `folder`. Only our kinds of name count, so an edited list can reach nothing else."""
    ledger = folder / LEDGER
    lines = ledger.read_text("utf-8", "replace").splitlines() if ledger.is_file() else []
    return set(filter(_OWN_NAME.fullmatch, lines))


def written_by_visualize(folder: Path) -> set[str]:
    """`gallery_files` and the list itself, or nothing if the list is not ours."""
    files = gallery_files(folder)
    # Someone's own gallery/files.txt would not list our page's script.
    return {LEDGER, *files} if f"{ASSETS}/index.js" in files else set()
