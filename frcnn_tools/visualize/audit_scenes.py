"""Scenes of the label audit's suspects."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import islice

from ..datasets.entry import Dataset, Entry
from ..datasets.rules import error_lines
from ..errors import counted
from ..proposals.audit.suspect import Suspect
from .dataset_scenes import annotated_picture, dataset_notes, dataset_title, scene_name
from .marks import Mark
from .scene import Note, Picture, Scene, Section, View, note_of

# Of the best score in the image. Lesser suspects are thin, so that the eye goes to the likeliest.
_FAINT_BELOW = 0.5


def _title(suspect: Suspect) -> str:
    what = "unlabelled" if suspect.labelled is None else f"loose {suspect.class_name}"
    return f"{what}? {suspect.score:.2f}"


def _picture(entry: Entry, names: Sequence[str], suspects: Sequence[Suspect]) -> Picture:
    picture = annotated_picture(entry, names)
    if picture.photo.error:
        picture.problem = str(picture.photo.error)
    for order, suspect in enumerate(suspects):
        faint = suspect.score < _FAINT_BELOW * suspects[0].score
        picture.marks.append(Mark("suspect", list(suspect.corners), _title(suspect), suspect.message, order, faint))
        if suspect.labelled:
            picture.marks.append(Mark("loose", list(suspect.labelled), "", suspect.message, order, faint))
    return picture


def audit_section(dataset: Dataset, suspects: Sequence[Suspect], view: View) -> Section:
    """The images that have suspects, in the order of their likeliest. `suspects` are likeliest first."""
    by_entry: dict[Entry, list[Suspect]] = defaultdict(list)
    for suspect in suspects:
        if suspect.score >= view.min_score:
            by_entry[suspect.entry].append(suspect)
    positions = {entry: position for position, entry in enumerate(dataset.plain)}
    scenes = []
    for order, (entry, own) in enumerate(islice(by_entry.items(), view.limit)):
        load = partial(_picture, entry, dataset.classes, own[: view.top])
        scenes.append(Scene(scene_name(entry), load, positions[entry], entry.image, _title(own[0]), weight=(-order,)))
    found = counted(sum(map(len, by_entry.values())), "suspect")
    notes = [Note(f"{found} in {len(by_entry):,} of {counted(len(positions), 'image')}; they are guesses, not errors")]
    if bad := [entry for entry in positions if entry.errors]:
        notes.append(note_of(f"did not audit {counted(len(bad), 'image')} with errors", "warning", error_lines(bad)))
    notes += dataset_notes(dataset)
    return Section(
        dataset_title(dataset), "audit", scenes, len(by_entry), dataset.input_files(), "Likeliest first", notes
    )
