"""What VOC, KITTI and labelme share: a file of named objects for each image."""

import os
from collections import Counter
from collections.abc import Callable, Container

from ...errors import FrcnnError
from ..accounts import kept_as_background
from ..classes import infer_classes
from ..entry import Dataset, DatasetOptions
from ..findings import Notation
from ..labels import EntryBuilder, Labels
from ..locate import ImageFinder, base_name, image_stem, uploaded_name
from ..pairing import Pair, Pairing
from ..split_lists import select_pairs
from ..survey import Format, Reading, Survey


def parse_or_report(parse: Callable[[str], Labels], file: str) -> Labels:
    """One unreadable file must not hide the other files' problems."""
    try:
        return parse(file)
    except FrcnnError as error:
        labels = Labels(file, continuous=False)
        labels.report(str(error).removeprefix(f"{file}: "))
        return labels


def _image_of(pair: Pair, labels: Labels, finder: ImageFinder, taken: Container[str], adjusted: Counter[str]) -> str:
    """The image named as the label file is. The name inside goes stale when files are renamed, so it comes second."""
    stated = base_name(labels.image_name)
    if len(pair.images) > 1:
        if named := [image for image in pair.images if base_name(image) == stated]:
            return named[0]
        labels.report(f"it could be for {' or '.join(pair.images)}; rename or remove one")
    if pair.images:
        if stated and image_stem(stated) not in (base_name(pair.id), uploaded_name(pair.id)):
            adjusted["stale image names inside label files, passed over"] += 1
        return pair.images[0]
    if stated:
        places = [(pair.folder, labels.image_name), *((folder, stated) for folder in pair.image_folders)]
        for folder, name in places:
            if found := [image for image in finder.matches(folder, name) if image not in taken]:
                return found[0]
    return (
        os.path.join(pair.image_folders[0], stated)
        if image_stem(stated) == base_name(pair.id) != stated
        else pair.image
    )


def _is_cvat_list(file: str) -> bool:
    """CVAT lists every image in ImageSets/Main, and may write no XML file for one without objects."""
    return os.path.isfile(os.path.join(os.path.dirname(file), "..", "..", "labelmap.txt"))


def read_label_files(
    kind: Format,
    parse: Callable[[str], Labels],
    notation: Notation,
    survey: Survey,
    files: list[str],
    options: DatasetOptions,
) -> Reading:
    pairing, builder = Pairing(survey), EntryBuilder(notation)
    pairs = list(pairing.pairs(files, kind))
    if not pairs:
        raise FrcnnError(f"{survey.path}: no {kind.name} label file was found")
    choice, chosen, in_splits, lists = select_pairs(survey, pairs, options)
    taken = {image for pair in pairs for image in pair.images}
    background = []
    for pair in chosen:
        if pair.label:
            labels = parse_or_report(parse, pair.label)
            builder.add(pair.id, _image_of(pair, labels, pairing.finder, taken, builder.adjusted), labels)
        else:
            entry = builder.add(pair.id, pairing.finder.find(pair.image_folders, pair.id), Labels("", False))
            if _is_cvat_list(pair.folder):
                background.append(entry.image_path)
            else:
                entry.report("bad-annotation", f"{pair.folder} lists it, but it has no label file")
    # Classes come from every split, so that the splits agree.
    everything = dict.fromkeys(pair.label for pair in pairs if pair.label)
    for file in everything.keys() - {pair.label for pair in chosen}:
        builder.count_names(parse_or_report(parse, file))
    classes = infer_classes(builder.spellings, builder.adjusted)
    dataset = Dataset(
        survey.path,
        builder.finish(classes.numbers),
        classes.names,
        adjusted=builder.adjusted,
        findings=choice.findings + kept_as_background(background, survey.root),
        annotation_files=[*lists, *everything],
    )
    for pair in in_splits:
        taken.update([pair.label] if pair.label else pairing.finder.matches(pair.image_folders[0], pair.id))
    return Reading(dataset, taken.union(lists), choice.whole)
