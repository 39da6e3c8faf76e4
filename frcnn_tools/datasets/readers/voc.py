"""PASCAL VOC XML: a devkit, a year folder, or labelImg's flat folder."""

import os
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from ... import limits
from ...errors import FrcnnError
from ...files.paths import walk, without_suffix
from ...files.text import read_bytes
from ..entry import Dataset, DatasetOptions
from ..locate import ImageFinder, base_name, choose_split, image_stem, subfolder
from .labelled import Labels, build_dataset, parse_or_report, select_split

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def _number(element: ElementTree.Element, tag: str, where: str) -> float:
    text = element.findtext(tag)
    try:
        return float(text or "")
    except ValueError:
        raise FrcnnError(
            f"{where}: <{tag}> is {'missing' if text is None else f'{text[:40]!r}, not a number'}"
        ) from None


def _side(size: ElementTree.Element | None, tag: str, path: str) -> int:
    if size is None or not size.findtext(tag, "").strip():
        return 0
    side = _number(size, tag, path)
    if not 0 <= side <= limits.MAX_IMAGE_PIXELS:
        raise FrcnnError(f"{path}: <{tag}> is {side:g}, which no image can be")
    return round(side)


def parse_annotation(path: str) -> Labels:
    try:
        root = ElementTree.fromstring(read_bytes(path, limits.MAX_ANNOTATION_BYTES).lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise FrcnnError(f"{path}: not readable XML: {error}") from None
    if "}" in root.tag:
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    if root.tag.lower() != "annotation" and root.find("object") is None:
        raise FrcnnError(f"{path}: not a VOC annotation: its root is <{root.tag}>, not <annotation>")
    size = root.find("size")
    labels = Labels(size=(_side(size, "width", path), _side(size, "height", path)))
    labels.filename = base_name(root.findtext("filename", "").strip())
    for number, element in enumerate(root.findall("object"), 1):
        where = f"{path}: box {number}"
        name, box = " ".join(element.findtext("name", "").split()), element.find("bndbox")
        if box is None or not name:
            raise FrcnnError(f"{where}: it has no <{'bndbox' if name else 'name'}>")
        difficult = element.findtext("difficult", "").strip().lower()
        corners = [_number(box, tag, where) - 1 for tag in _CORNERS]
        hard = _FLAGS[difficult] if difficult in _FLAGS else _number(element, "difficult", where) != 0
        labels.add(name, corners, hard)
    return labels


def year_folders(path: Path) -> list[Path]:
    """`path` if it has an Annotations folder of XML files, else the year folders of the devkit that it is or holds."""

    def annotated(folder: Path) -> bool:
        annotations = subfolder(folder, "Annotations") if folder.is_dir() else None
        return annotations is not None and any(walk(annotations, (".xml",)))

    if annotated(path):
        return [path]
    return [year for year in sorted((subfolder(path, "VOCdevkit") or path).glob("VOC*")) if annotated(year)]


class _Year:
    """One folder of annotations, with its images and split files."""

    def __init__(self, root: Path, structured: bool, options: DatasetOptions) -> None:
        self.root = root
        self.annotations = (subfolder(root, "Annotations") if structured else None) or root
        # A flat folder's images lie beside its XML files; a folder of XML alone has them next door.
        homes = (root,) if structured else (root, Path(os.path.abspath(root)).parent)
        nearby = [found for home in homes if (found := subfolder(home, "JPEGImages", "images"))]
        usual = [*nearby, root] if structured else [root, *nearby]
        self.image_folders = [Path(options.images)] if options.images else usual
        self.files = {without_suffix(name): name for name in walk(self.annotations, (".xml",))}
        self.splits = {file.stem: file for file in sorted(root.glob("ImageSets/Main/[!.]*.txt"))}

    def main_splits(self) -> list[str]:
        """Leaves out the per-class files, such as cat_train.txt."""
        return [name for name in self.splits if "_" not in name or name.rpartition("_")[2] not in self.splits]

    def read(self) -> dict[str, Labels]:
        folder = str(self.annotations)
        return {key: parse_or_report(parse_annotation, f"{folder}/{name}") for key, name in self.files.items()}

    def locate(self, key: str, labels: Labels, finder: ImageFinder, adjusted: Counter[str]) -> str:
        """The image named as the XML file is. <filename> goes stale when files are renamed, so it comes second."""
        named = key[: key.rfind("/") + 1] + labels.filename
        if image_stem(named) == key:
            return finder.find(self.image_folders, named)
        image = finder.find(self.image_folders, key)
        if labels.filename and os.path.exists(image):
            adjusted["stale <filename> elements, passed over"] += 1
        elif labels.filename and image_stem(named) not in self.files:
            other = finder.find(self.image_folders, named)
            return other if os.path.exists(other) else image
        return image


def _choose(years: list[_Year], split: str | None, path: Path) -> list[tuple[_Year, Path | None]]:
    """Splits of a devkit with several years are named as the originals name them: 2007_trainval+2012_trainval."""
    offered: dict[str, tuple[_Year, Path | None]] = {}
    accepted: dict[str, tuple[_Year, Path | None]] = {}
    for year in years:
        number = year.root.name.removeprefix("VOC")
        prefix = f"{number}_" if len(years) > 1 else ""
        offered |= {prefix + name: (year, year.splits[name]) for name in year.main_splits()}
        if not year.splits and (prefix or not split):
            offered[number] = (year, None)
        for name, file in year.splits.items():
            accepted[f"{number}_{name}"] = (year, file)
            if sum(name in other.splits for other in years) == 1:
                accepted[name] = (year, file)
    names: list[str | None] = [*split.split("+")] if split else [None]
    return [accepted[name] if name in accepted else choose_split(offered, name, path) for name in names]


def read_voc(path: Path, options: DatasetOptions) -> Dataset:
    years = [_Year(root, True, options) for root in year_folders(path)] or [_Year(path, False, options)]
    if options.image_list and not options.split:
        selection: list[tuple[_Year, Path | None]] = [(year, None) for year in years]
    else:
        selection = _choose(years, options.split, path)
    parsed = {year: year.read() for year in years}
    finder, adjusted, chosen = ImageFinder(), Counter[str](), []
    for year, split_file in selection:
        for key, labels in (
            select_split(split_file, parsed[year], year.annotations) if split_file else parsed[year].items()
        ):
            chosen.append((key, year.locate(key, labels, finder, adjusted), labels))
    return build_dataset(path, chosen, [labels for year in years for labels in parsed[year].values()], adjusted)
