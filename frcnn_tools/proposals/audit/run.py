"""`frcnn check --audit` as one call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from ...datasets.entry import Dataset, Entry
from ...datasets.findings import Finding
from ...errors import FrcnnError, ImageError, SettingError, counted, listed
from ...files.paths import StrPath
from ...rpn.net import load_model
from ...rpn.proposer import Proposer
from ...runs.parallel import ordered_map
from ..join import join_proposals, require_same_sizes
from ..record import ProposalRecord
from .evidence import Evidence, gather_evidence, least_sides
from .ranking import rank_suspects
from .suspect import Suspect
from .zoom import zoomed_if_it_helps

# The ranking is only as good as the proposals.
AUDIT_MODEL = "accurate"
_LEAST_USEFUL_RECALL = 0.6
_Source = Proposer | ProposalRecord | None


def _sources(
    dataset: Dataset, net: Proposer | None, proposals: StrPath | None, workers: int | None
) -> Sequence[_Source]:
    """Where each plain entry's boxes come from."""
    if proposals is None:
        net = (net or load_model(AUDIT_MODEL, threads=1)).single_threaded()
        return [zoomed_if_it_helps(net, dataset.plain, workers)] * len(dataset.plain)
    if net is not None:
        raise SettingError("an audit takes its boxes from a model or from a proposals file; give only one")
    records = join_proposals(proposals, dataset)
    require_same_sizes(records, dataset.plain)
    return records


def _gather(least: tuple[float, float], task: tuple[int, tuple[Entry, _Source]]) -> Evidence | str:
    """An image's evidence, or why it has none."""
    number, (entry, source) = task
    if source is None:
        return f"{entry.name}: the proposals file lacks it"
    try:
        return gather_evidence(number, entry, source, least)
    except ImageError as error:
        return str(error)


def _accounted_for(
    results: Iterator[Evidence | str], dataset: Dataset, on_image: Callable[[], object]
) -> Iterator[Evidence]:
    """Passes the evidence on, and then tells the dataset what the audit could not see."""
    left_out, objects, found = [], 0, 0
    for result in results:
        on_image()
        if isinstance(result, str):
            left_out.append(result)
            continue
        objects += len(result.labels)
        found += result.objects_found
        yield result
    findings = []
    if left_out:
        problem = f"the audit left out {counted(len(left_out), 'image')}: {listed(sorted(left_out), 3)}"
        findings.append(Finding("not-audited", problem, "warning"))
    if found < _LEAST_USEFUL_RECALL * objects:
        problem = (
            f"the audit's proposals find only {found / objects:.0%} of the labelled objects, so it will miss faults; "
            "`frcnn model train` makes a --model for this dataset"
        )
        findings.append(Finding("weak-audit", problem, "warning"))
    dataset.findings += [finding for finding in findings if finding not in dataset.findings]


def audit_dataset(
    dataset: Dataset,
    net: Proposer | None = None,
    proposals: StrPath | None = None,
    workers: int | None = None,
    on_image: Callable[[], object] = lambda: None,
) -> list[Suspect]:
    """Likely unlabelled objects and loose boxes, likeliest first. Entries with errors are passed over.

    The boxes come from the `proposals` file, from `net`, or else from the accurate model. What limits the audit is
    added to `dataset.findings`.
    """
    if not isinstance(dataset, Dataset):
        raise FrcnnError(f"audit_dataset takes a dataset from load_roidb, not a {type(dataset).__name__}")
    sources = _sources(dataset, net, proposals, workers)
    tasks = [task for task in zip(dataset.plain, sources, strict=True) if not task[0].errors]
    # The ranking learns from the first images, and a sorted folder may start with a single scene.
    shuffled = (tasks[index] for index in np.random.default_rng(0).permutation(len(tasks)))
    gather = partial(_gather, least_sides(dataset.plain))
    with closing(ordered_map(gather, enumerate(shuffled), workers)) as results:
        return rank_suspects(_accounted_for(results, dataset, on_image), dataset)
