"""Tells what `frcnn visualize`'s PATH is."""

from pathlib import Path

from ..datasets.entry import DatasetOptions
from ..datasets.load import load_annotations
from ..datasets.open import open_dataset
from ..errors import FrcnnError, SettingError
from ..files.pickles.read import load_pickle
from ..proposals.formats.table import first_bytes
from .dataset_scenes import dataset_section
from .minibatch_scenes import batch_files, minibatch_section
from .proposal_scenes import proposals_section, recall_section
from .scene import Section, View


def _holds_proposals(path: Path) -> bool:
    """A .json file and a pickle can each be proposals or a dataset."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".yaml", ".yml", ".names", ".txt", ".xml"):
        return False
    start = first_bytes(path)
    if suffix == ".json":
        return not start.startswith(b"{") or start.startswith(b'{"image":')
    if suffix in (".jsonl", ".mat") or start[:1] in (b"{", b"["):
        return True
    content = load_pickle(path, "a proposals file, a minibatch or a dataset")
    return not (isinstance(content, list | tuple) and any(isinstance(item, dict) for item in content))


def open_section(path: Path, truth: Path | None, options: DatasetOptions, view: View, workers: int | None) -> Section:
    if not path.exists():
        raise FrcnnError(f"{path}: no such file or folder")
    is_dump = bool(batch_files(path))
    if is_dump or not _holds_proposals(path):
        if truth:
            raise SettingError(f"--gt goes with a proposals file, which {path} is not")
        return minibatch_section(path, view) if is_dump else dataset_section(open_dataset(path, options), view, workers)
    if truth is None:
        return proposals_section(path, options, view)
    dataset = load_annotations(truth, options)
    return recall_section(path, dataset, view)
