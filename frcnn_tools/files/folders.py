"""A folder as an output: its files are staged, and then replace only those that we can prove that we wrote."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import FrcnnError
from .locks import locked
from .outputs import Inputs, output_folder, refuse_inputs_among, remove_if_empty, whole_file
from .paths import StrPath
from .written import Record, encode_record, read_record, record_path, stamp, still_ours


def _refuse_clashes(folder: Path, names: Iterable[str], earlier: Record) -> None:
    new = set(names) - {name for name, _ in earlier}
    homes = {name.rpartition("/")[0] for name in new}
    subfolders = {parent for home in homes for parent in (Path(home), *Path(home).parents)}
    in_the_way = [name for name in new if os.path.lexists(f"{folder}/{name}")]
    in_the_way += [str(name) for name in subfolders if os.path.lexists(folder / name) and not (folder / name).is_dir()]
    if in_the_way:
        raise FrcnnError(
            f"{folder / min(in_the_way)} is in the way, and frcnn did not write it or it has been edited since; "
            "move it, or choose another -o"
        )


def _files_below(folder: str, prefix: str = "") -> Iterator[str]:
    with os.scandir(folder) as scan:
        for item in scan:
            if item.is_dir(follow_symlinks=False):
                yield from _files_below(item.path, f"{prefix}{item.name}/")
            else:
                yield prefix + item.name


def _move_into(source: StrPath, target: StrPath) -> None:
    """Subfolders first, so that a page or an index appears after the files that it names. A new one moves whole."""
    for item in sorted(os.scandir(source), key=lambda item: (not item.is_dir(), item.name)):
        place = f"{target}/{item.name}"
        if item.is_dir() and os.path.isdir(place):
            _move_into(item.path, place)
        elif not item.is_dir() or any(_files_below(item.path)):
            os.replace(item.path, place)


def _publish(staging: Path, folder: Path, kind: str, earlier: Record) -> None:
    def save(record: Record) -> None:
        with whole_file(record_path(folder, kind)) as file:
            file.write(encode_record(record))

    names = list(_files_below(str(staging)))
    _refuse_clashes(folder, names, earlier)
    new: Record = {(name, stamp(f"{staging}/{name}")) for name in names}
    stale = {name for name, _ in earlier}.difference(names)
    # In this order, a kill at any point leaves every file accounted for.
    save(earlier | new)
    _move_into(staging, folder)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    for emptied in sorted({parent for name in stale for parent in Path(name).parents[:-1]}, reverse=True):
        remove_if_empty(folder / emptied)
    if earlier:
        save(new)


@contextmanager
def new_folder(
    output: StrPath, kind: str, force: bool, inputs: Inputs = (), names: Iterable[str] = ()
) -> Iterator[Path]:
    """Yields an empty hidden folder inside `output`. On success, its files move to the same places in `output`.

    They take the place of all that an earlier run of the same `kind` wrote, which needs `force`. Nothing else is ever
    replaced or removed. `names` are any of the files that are known ahead, so that a clash is found before the work.
    """
    folder = output_folder(output)
    staging = folder / f".frcnn-{kind}"
    with ExitStack() as stack:
        if not folder.exists():
            stack.callback(remove_if_empty, folder)
        stack.enter_context(locked(folder / f".frcnn-{kind}.lock", folder))
        earlier = still_ours(folder, read_record(folder, kind))
        refuse_inputs_among((folder / name for name, _ in earlier), inputs)
        _refuse_clashes(folder, names, earlier)
        if earlier and not force:
            raise FrcnnError(f"{folder} holds an earlier {kind}; add --force to replace it, or choose another -o")
        shutil.rmtree(staging, ignore_errors=True)
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        staging.mkdir()
        yield staging
        # The user may have edited a file meanwhile.
        _publish(staging, folder, kind, still_ours(folder, earlier))
