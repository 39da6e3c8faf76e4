"""Counts and names what a dataset's folder holds and its reader did not use."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from ..errors import counted, listed
from ..files.paths import relative_path, without_suffix
from ..files.pictures import IMAGE_SUFFIXES, PassedOver
from .findings import Finding
from .folder_names import parts_below, split_in
from .locate import files_in
from .survey import Reading, Survey

_NAMED = 5
# What exporters leave among the labels.
_NOT_ANNOTATIONS = re.compile(
    r"(?i)readme.*|licen[cs]e.*|(predefined_)?class(es|_names)\.txt|labels?(_?map)?\.txt|label_config\.xml|notes\.\w+"
)


def named_files(kind: str, problem: str, noun: str, files: Sequence[str], root: str) -> list[Finding]:
    """One warning for all of `files`, if there are any. `{}` in `problem` stands for their number and `noun`."""
    if not files:
        return []
    names = listed(relative_path(file, root) for file in files[:_NAMED])
    more = f" and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
    return [Finding(kind, f"{problem.format(counted(len(files), noun))}: {names}{more}", "warning", files=tuple(files))]


def kept_as_background(images: Sequence[str], root: str) -> list[Finding]:
    return named_files("unannotated-images", "kept {} with no label file, as background", "image", images, root)


def unread_pictures(passed_over: PassedOver) -> list[Finding]:
    return [Finding("unread-pictures", note, "warning") for note in passed_over.notes()]


def _unread(files: Iterable[str], reading: Reading) -> list[str]:
    return [
        file for file in files if file not in reading.covered and not _NOT_ANNOTATIONS.fullmatch(os.path.basename(file))
    ]


def _unannotated_images(survey: Survey, reading: Reading) -> Iterator[str]:
    used = {entry.image for entry in reading.dataset if entry.image}
    folders = {image.rpartition(os.sep)[0] for image in used}
    for folder in sorted(folders):
        names = survey.images[folder] if folder in survey.images else files_in(folder, IMAGE_SUFFIXES)
        paths = (f"{folder}{os.sep}{name}" for name in names)
        yield from (path for path in paths if path not in used and path not in reading.covered)
    elsewhere = [folder for folder in survey.images if folder not in folders] if reading.whole else []
    stems = {without_suffix(os.path.basename(image)) for image in used} if elsewhere else ()
    for folder in elsewhere:
        # Outside a split, the namesake of an annotated image is its mask or a drawing of it.
        is_split = split_in(parts_below(folder, survey.image_root))
        paths = (
            f"{folder}{os.sep}{name}" for name in survey.images[folder] if is_split or without_suffix(name) not in stems
        )
        yield from (path for path in paths if path not in reading.covered)


def account_for(survey: Survey, reading: Reading) -> list[Finding]:
    findings = []
    for kind, files in survey.annotations.items():
        problem = f"did not read {{}} ({kind.name})"
        findings += named_files("unread-annotations", problem, "annotation file", _unread(files, reading), survey.root)
    suspects = (file for file in survey.others if re.search("(?i)annot|label", file[len(survey.root) :]))
    problem = "did not read {}, of no known format"
    findings += named_files("unread-annotations", problem, "file", _unread(suspects, reading), survey.root)
    images = list(_unannotated_images(survey, reading))
    if images:
        covered = set(reading.covered_at_a_cost)
        images = [image for image in images if image not in covered]
    findings += named_files("unannotated-images", "left out {} with no annotation", "image", images, survey.root)
    return findings + unread_pictures(survey.passed_over)
