"""`frcnn visualize` as one call."""

import os
from collections.abc import Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

from ..check import ProgressCallback, check_dataset
from ..datasets.entry import DatasetOptions
from ..datasets.kinds import holds_dataset
from ..datasets.load import load_annotations
from ..datasets.open import open_dataset
from ..errors import FrcnnError, SettingError
from ..files.outputs import output_folder
from ..files.paths import StrPath
from .audit_scenes import audit_section
from .dataset_scenes import dataset_section
from .minibatch_scenes import batch_files, minibatch_section
from .proposal_scenes import proposals_section
from .recall_scenes import recall_section
from .scene import Section, View
from .site import PAGE, write_site

_DEFAULT_PROPOSALS, _DEFAULT_DUMP = Path("proposals.jsonl"), Path("minibatches")


class GalleryTab(NamedTuple):
    """What one path gave."""

    title: str
    shown: int
    total: int
    notes: list[str]
    warnings: list[str]


class GalleryReport(NamedTuple):
    page: Path
    tabs: list[GalleryTab]
    problems: list[str]  # a line for each image that could not be drawn


def _checked_view(limit: int | None, top: int | None, min_score: float) -> View:
    for name, value, least in (("limit", limit, 0), ("top", top, 1)):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise SettingError(f"{name} is a whole number from {least}, not {value!r}")
    if not (isinstance(min_score, Real) and 0 <= min_score <= 1):
        raise SettingError(f"min_score is a number from 0 to 1, not {min_score!r}")
    return View(int(limit) if limit else None, int(top) if top else None, float(min_score))


def _existing_paths(given: StrPath | Sequence[StrPath] | None, defaults: Sequence[Path]) -> list[Path]:
    if given is None:
        if found := [default for default in defaults if default.exists()]:
            return found
        names = " or ".join(map(str, defaults))
        raise FrcnnError(f"found no {names} here; give a PATH, or run `frcnn propose images/` first")
    paths: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise SettingError("expected the path of a proposals file, a dump or a dataset, or a list of such paths")
    for path in paths:
        if not os.path.exists(path):
            raise FrcnnError(f"{path}: no such file or folder")
    return [Path(path) for path in paths]


def open_section(
    path: Path, gt: StrPath | None, options: DatasetOptions, view: View, workers: int | None, progress: ProgressCallback
) -> Section:
    is_dump = bool(batch_files(path))
    if not (is_dump or holds_dataset(path)):
        if gt is None:
            return proposals_section(path, options, view)
        return recall_section(path, load_annotations(gt, options), view)
    if gt is not None:
        raise SettingError(f"--gt goes with a proposals file, which {path} is not")
    if is_dump:
        return minibatch_section(path, view)
    return dataset_section(open_dataset(path, options), view, workers, progress)


def _tab(section: Section) -> GalleryTab:
    notes = [note.text for note in section.notes if note.level == "info"]
    warnings = [note.text for note in section.notes if note.level != "info"]
    return GalleryTab(section.title, len(section.scenes), section.total, notes, warnings)


def write_gallery(
    path: StrPath | Sequence[StrPath] | None = None,
    output: StrPath = "visualizations",
    *,
    gt: StrPath | None = None,
    limit: int | None = 200,
    top: int | None = None,
    min_score: float = 0.0,
    audit: bool = False,
    model: StrPath | None = None,
    proposals: StrPath | None = None,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    ignore_exif: bool = False,
    workers: int | None = None,
    progress: ProgressCallback = lambda stage, done, total: None,
) -> GalleryReport:
    """Writes a picture of each image, and a page, in the folder `output`, in place of any earlier gallery there.

    `path` is a proposals file, a dump or a dataset; each of a list gets a tab. The other arguments are `frcnn
    visualize`'s flags. An image that cannot be drawn is reported, and not raised.
    """
    if not audit and (model or proposals):
        raise SettingError(f"{'--model' if model else '--proposals'} goes with --audit")
    if audit and (gt or path is None):
        raise SettingError("--audit takes a dataset as PATH, and no --gt; give it proposals with --proposals")
    if not isinstance(output, str | os.PathLike) or not isinstance(gt, str | os.PathLike | None):
        raise SettingError("output and gt are paths")
    output_folder(output)
    view = _checked_view(limit, top, min_score)
    options = DatasetOptions(split, images, image_list, classes, ignore_exif)
    sections = []
    for each in _existing_paths(path, [_DEFAULT_PROPOSALS] if gt else [_DEFAULT_PROPOSALS, _DEFAULT_DUMP]):
        if not audit:
            sections.append(open_section(each, gt, options, view, workers, progress))
            continue
        if batch_files(each) or not holds_dataset(each):
            raise SettingError(f"--audit goes with a dataset, which {each} is not")
        report = check_dataset(
            each, **vars(options), proposals=proposals, audit=True, model=model, workers=workers, progress=progress
        )
        sections.append(audit_section(report.dataset, report.suspects or [], view))
    write_site(sections, output, view, workers, lambda done, total: progress("visualize", done, total))
    problems = [problem for section in sections for problem in section.problems]
    return GalleryReport(Path(output, PAGE), [_tab(section) for section in sections], problems)
