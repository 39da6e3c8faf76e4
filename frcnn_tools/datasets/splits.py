"""Names a dataset's splits, and picks those that were asked for. Every kind of dataset goes through here."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import SettingError, listed
from ..files.paths import StrPath
from .entry import DatasetOptions
from .findings import Finding
from .folder_names import shared_start, split_in, telling_words

# The name of whatever lies outside every named split.
UNNAMED = ""


class Choice(NamedTuple):
    names: list[str]  # keys of the splits, in the order asked for
    whole: bool  # whether the user left the choice to us, and so expects everything to be read
    findings: list[Finding]


def split_names(paths: Iterable[Sequence[str]]) -> list[str]:
    """A name for each sequence of names, without the start that all share."""
    paths = [tuple(path) for path in paths]
    shared = shared_start(path[:-1] for path in paths)
    return ["/".join(path[shared:]) for path in paths]


def _offered(names: Iterable[str]) -> dict[str, str]:
    """What lies beside a test set alone is the training set."""
    names = list(names)
    has_training = any(split_in([name]) in ("train", "trainval") for name in names)
    return {name or ("other" if has_training else "train"): name for name in names}


def _find(wanted: str, offered: Mapping[str, str], unlisted: Iterable[str]) -> str | None:
    """As written; else in any case; else by its words, so that `val` finds `valid` and `lvis_v1_val`."""
    known = {**{name: name for name in unlisted}, **offered}
    words = set(telling_words([wanted]))
    for found in (
        [name for name in known if name == wanted],
        [name for name in known if name.casefold() == wanted.casefold()],
        [name for name in offered if words and words == set(telling_words([name]))],
        [name for name in offered if words and words <= set(telling_words([name]))],
    ):
        if len(found) == 1:
            return known[found[0]]
    return None


def choose_splits(
    names: Sequence[str], options: DatasetOptions, dataset: StrPath, unlisted: Sequence[str] = ()
) -> Choice:
    """`unlisted` are further names that --split takes, but that no message offers."""
    offered = _offered(names)
    if options.split is None:
        if len(names) == 1 or options.image_list:
            return Choice(list(names), not options.image_list, [])
        if offered.get("train") == UNNAMED:
            others = listed(name for name in names if name)
            return Choice([UNNAMED], False, [Finding("unread-split", f"only --split reads {others}", "warning")])
        raise SettingError(f"{dataset} has several splits; choose one with --split: {listed(sorted(offered), 40)}")
    if list(names) == [UNNAMED]:
        # The path itself may be a split, as in `data/train --split train`.
        if _find(options.split, {Path(dataset).absolute().stem: UNNAMED}, ()) is None:
            raise SettingError(f"{dataset} has no split {options.split!r}; it has none, so leave --split out")
        return Choice([UNNAMED], True, [])
    chosen = []
    for wanted in [options.split] if options.split in offered else options.split.split("+"):
        if (name := _find(wanted, offered, unlisted)) is None:
            raise SettingError(f"{dataset} has no split {wanted!r}; --split takes {listed(sorted(offered), 40)}")
        chosen.append(name)
    return Choice(list(dict.fromkeys(chosen)), False, [])
