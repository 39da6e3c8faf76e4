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
