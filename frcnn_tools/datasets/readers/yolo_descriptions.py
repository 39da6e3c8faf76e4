"""YOLO datasets that a file describes: Ultralytics' data.yaml, or Darknet's obj.data. CVAT writes both."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain

from ...errors import FrcnnError, listed
from ...files.paths import without_suffix
from ...files.text import read_lines, read_yaml
from ..accounts import named_files
from ..entry import DatasetOptions
from ..folder_names import is_structural, parts_below, split_in
from ..locate import base_name, path_parts
from ..splits import choose_splits
from ..survey import Format, Reading, Survey, Top, search_folder
from .yolo import DESCRIPTIONS, YOLO, ClassList, Sample, build_dataset, described_classes, listed_classes, read_folders
from .yolo_paths import DescribedFiles, image_folder_of, own_parts

_NULLS = ("", "~", "null", "Null", "NULL", "None")


def _distinct_splits(splits: dict[str, list[str]]) -> list[str]:
    """Two keys that name the same images are one split."""
    first_names: dict[tuple[str, ...], str] = {}
    for name, paths in splits.items():
        first_names.setdefault(tuple("/".join(path_parts(path)) for path in paths), name)
    return list(first_names.values())


def _omitted_splits(survey: Survey, declared: Iterable[str], samples: Iterable[Sample]) -> dict[str, list[str]]:
    """The image folders of splits that the description leaves out, as Roboflow's older ones do with `test`."""
    known = {None, *(split_in([name]) for name in declared)}
    folders = {os.path.dirname(label) for label in survey.annotations.get(YOLO, ())}
    omitted = {}
    for folder in sorted(folders - {os.path.dirname(sample.label) for sample in samples if sample.label}):
        parts = parts_below(folder, survey.root)
        if (name := split_in(parts)) not in known and all(map(is_structural, parts)):
            omitted[str(name)] = [os.path.join(survey.root, image_folder_of("/".join(parts)))]
    return omitted


def _read_described(
    file: str, root: str, splits: dict[str, list[str]], classes: ClassList, survey: Survey, options: DatasetOptions
) -> Reading:
    described = DescribedFiles(file, root, classes, survey, options)
    sources = described.sources(list(chain(*splits.values())))
    found = {stated: described.samples(stated, source) for stated, source in sources.items()}
    offered = _distinct_splits(splits)
    omitted = _omitted_splits(survey, splits, chain(*filter(None, found.values())))
    # Beside a single split they are only named as unread, so that the description alone still needs no --split.
    offered += omitted if len(offered) > 1 else ()
    # `valid = test.txt` is also what --split test means.
    by_list = {without_suffix(base_name(paths[0])): paths for paths in splits.values() if len(paths) == 1}
    splits = by_list | omitted | splits
    choice = choose_splits(offered, options, survey.path, [name for name in splits if name not in offered])
    for (folder,) in (omitted[name] for name in omitted if name in (*offered, *choice.names)):
        found[folder] = described.samples(folder, folder)

    samples = []
    for stated in dict.fromkeys(stated for name in choice.names for stated in splits[name]):
        if (members := found.get(stated)) is None:
            where = os.path.join(os.path.dirname(file), *own_parts(stated))
            raise FrcnnError(f"{file}: {stated} was not found, at {where} or near it; correct that path")
        samples += members
    # CVAT lists every frame of a task, saved or not. Without labels, nothing is lost with them.
    absent = dict.fromkeys(sample.image for sample in samples if not sample.label and not os.path.exists(sample.image))
    if len(absent) < len(samples):
        samples = [sample for sample in samples if sample.label or sample.image not in absent]
    dataset = build_dataset(survey, samples, [classes], options)
    problem = "left out {} of the list, with neither a file nor labels"
    dataset.findings += [*choice.findings, *named_files("absent-images", problem, "image", list(absent), survey.root)]
    dataset.annotation_files += [file, *described.lists]

    covered = {path for image, label, _ in chain(*filter(None, found.values())) for path in (image, label) if path}
    if unlisted := {image: label for image, label, _ in described.beside_listed(covered) if label}:
        # These are to be named as unread labels, and not as images without any.
        survey.annotations[YOLO] = list(dict.fromkeys([*survey.annotations.get(YOLO, ()), *unlisted.values()]))
    # Descriptions hold no annotations, so those that were not chosen need no mention.
    others = (*survey.annotations.get(ULTRALYTICS, ()), *survey.annotations.get(DARKNET, ()))
    return Reading(dataset, covered.union(dataset.annotation_files, others, unlisted), choice.whole)


def _the_description(survey: Survey, files: list[str], usual: Sequence[str]) -> str:
    """The nearest to the top that has a usual name, or else the only one there."""

    def rank(file: str) -> tuple[int, bool]:
        return len(parts_below(file, survey.root)), os.path.basename(file).lower() not in usual

    best = [file for file in files if rank(file) == min(map(rank, files))]
    if len(best) > 1:
        raise FrcnnError(f"{survey.path} holds several descriptions of datasets; give one of them: {listed(best)}")
    return best[0]


def read_beside(survey: Survey, classes: ClassList, options: DatasetOptions) -> Reading:
    """For a file that names classes, and leaves the rest to its folder."""
    if survey.path.is_file():
        search_folder(survey, [YOLO])
    return read_folders(survey, survey.annotations.get(YOLO, []), options, classes)


def _read_yaml(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    file = _the_description(survey, files, DESCRIPTIONS)
    content, splits = read_yaml(file, scalars_as_text=True), {}
    for key, value in content.items():
        paths = [path for path in (value if isinstance(value, list) else [value]) if isinstance(path, str)]
        paths = [path for path in paths if path not in _NULLS]
        # CVAT calls a split whatever its user did.
        if paths and key not in ("names", "download") and (split_in([key]) or paths[0].lower().endswith(".txt")):
            splits[key] = paths
    classes = described_classes(file, options)
    if not splits:
        return read_beside(survey, classes, options)
    root = str(content.get("path", "")).replace("\\", "/")
    return _read_described(file, root, splits, classes, survey, options)


def _read_data(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    file = _the_description(survey, files, ["obj.data"])
    here, lines = os.path.dirname(file), (line.partition("=") for _, line in read_lines(file) if line[0] not in "#;")
    settings = {key.strip(): value.strip() for key, _, value in lines}
    stated = settings.get("names", "obj.names")
    names = DescribedFiles(file, "", ClassList((), file), survey, options).locate(stated, [here]) or options.classes
    if not names:
        raise FrcnnError(f"{file}: {stated} was not found; correct that path, or give --classes FILE")
    splits = {
        key: [path] for key, path in settings.items() if key != "names" and path.lower().endswith((".txt", ".list"))
    }
    classes = listed_classes(os.fspath(names))
    if not splits:
        return read_beside(survey, classes, options)
    return _read_described(file, "", splits, classes, survey, options)


def _describes_dataset(start: str) -> bool:
    """A model's YAML file has `nc` too, and a training run's has `data`."""
    keys = set(re.findall(r"""(?m)(?:^|[{,]\s*)["']?(\w+)["']?\s*:""", start))
    return "names" in keys or {"nc", "train"} <= keys


def _has_description(top: Top) -> bool:
    return any((top.path / name).is_file() for name in DESCRIPTIONS)


ULTRALYTICS = Format(
    "YOLO description", (".yaml", ".yml"), _describes_dataset, _read_yaml, is_laid_out=_has_description
)
DARKNET = Format(
    "Darknet description",
    (".data",),
    re.compile(r"(?m)^\s*(classes|names|train)\s*=").search,
    _read_data,
    is_laid_out=lambda top: (top.path / "obj.data").is_file(),
)
