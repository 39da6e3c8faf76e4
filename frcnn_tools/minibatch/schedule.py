"""Which entries make each batch. Batch k depends only on the seed and k, so any worker can build any batch."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..config import Config
from ..datasets.entry import Dataset, Entry
from ..datasets.overlaps import is_usable, overlaps_of
from ..errors import FrcnnError, SettingError
from ..runs.parallel import ordered_map
from ..timer import Stages
from .blobs import Blobs, get_minibatch
from .targets import Normalization, fixed_normalization, measure_normalization

# An entry, and whether it is still to be mirrored. Mirroring on demand halves the memory.
Member = tuple[Entry, bool]
Plan = tuple[int, list[Member]]

_per_thread = threading.local()


def batch_rng(seed: int, index: int) -> np.random.RandomState:
    """Equal to `RandomState([seed, index])`, which takes ten times as long to make as an old one does to reseed."""
    if not hasattr(_per_thread, "rng"):
        _per_thread.rng = np.random.RandomState()
    rng: np.random.RandomState = _per_thread.rng
    rng.seed([seed, index])
    return rng


def epoch_order(landscape: np.ndarray, batch_size: int, group: bool, rng: np.random.RandomState) -> np.ndarray:
    """A permutation (N,). With `group`, each run of `batch_size` has one orientation, but for the leftovers."""
    order = rng.permutation(len(landscape))
    if not group or batch_size == 1:
        return order
    runs, leftovers = [], []
    for members in (order[landscape[order]], order[~landscape[order]]):
        whole = len(members) - len(members) % batch_size
        runs.append(members[:whole].reshape(-1, batch_size))
        leftovers.append(members[whole:])
    return np.concatenate([rng.permutation(np.concatenate(runs)).ravel(), *leftovers])


@dataclass(frozen=True)
class BatchBuilder:
    """The work for one batch. It can be pickled, for Dask."""

    config: Config
    normalization: Normalization
    seed: int
    layout: str
    dtype: str

    def _mirrored(self, entry: Entry) -> Entry:
        if self.config.has_rpn:
            return entry.mirrored()
        # Overlaps come from the plain boxes, as in the originals; rounding could move one across a threshold.
        overlaps, classes = overlaps_of(entry)
        mirrored = replace(entry.mirrored(), max_overlaps=overlaps, max_classes=classes)
        if entry.targets is not None:
            # A pickle's own targets are kept, so dx is negated around the mean.
            mirrored.targets = entry.targets.copy()
            means, stds = (values[entry.targets[:, 0].astype(int), 0] for values in self.normalization)
            mirrored.targets[:, 1] = -entry.targets[:, 1] - 2 * means / stds
        return mirrored

    def __call__(self, plan: Plan, stages: Stages | None = None) -> Blobs:
        index, members = plan
        blobs = get_minibatch(
            [self._mirrored(entry) if mirror else entry for entry, mirror in members],
            len(self.normalization.means),
            self.config,
            batch_rng(self.seed, index),
            layout=self.layout,
            normalization=self.normalization,
            stages=stages,
        )
        return blobs | {"data": blobs["data"].astype(self.dtype, copy=False)}


class Minibatches:
    """The batches of `frcnn minibatch`, in memory. Iterating builds them in parallel; `batches[k]` builds one."""

    def __init__(
        self,
        roidb: Dataset,
        config: Config | None = None,
        *,
        epochs: int = 1,
        count: int | None = None,
        seed: int | None = None,
        shuffle: bool = True,
        layout: str = "nhwc",
        dtype: str = "float32",
        workers: int | None = None,
    ) -> None:
        self.roidb, self.config, self.shuffle, self.workers = roidb, config or Config(), shuffle, workers
        config = self.config
        if dtype not in ("float32", "float16"):
            raise SettingError(f"the dtype is float32 or float16, not {dtype!r}")
        entries = roidb.entries if config.use_flipped else roidb.plain
        mirror = config.use_flipped and not any(entry.flipped for entry in entries)
        usable = [entry for entry in entries if is_usable(entry, config)]
        if not usable:
            raise FrcnnError(
                f"{roidb.path}: no image has a foreground or background box, so there is nothing to train on"
            )
        self.members: list[Member] = [(entry, flip) for flip in (False, True)[: 1 + mirror] for entry in usable]
        self.unusable = (len(entries) - len(usable)) * (1 + mirror)
        self.epoch_length = -(-len(self.members) // config.images_per_batch)
        self.count = epochs * self.epoch_length if count is None else count
        self.normalization = fixed_normalization(roidb.num_classes, config) or measure_normalization(
            entries, roidb.num_classes, config, mirror
        )
        self.build = BatchBuilder(config, self.normalization, config.rng_seed if seed is None else seed, layout, dtype)
        self._landscape = np.array([entry.width >= entry.height for entry, _ in self.members])
        self._epoch = (-1, np.arange(0))

    def plan(self, index: int) -> Plan:
        epoch, place = divmod(index, self.epoch_length)
        size = self.config.images_per_batch
        current, order = self._epoch
        if epoch != current:
            order = np.arange(len(self.members))
            if self.shuffle:
                # The third word keeps this stream apart from every batch's.
                rng = np.random.RandomState([self.build.seed, epoch, 1])
                order = epoch_order(self._landscape, size, self.config.aspect_grouping, rng)
            self._epoch = (epoch, order)
        return index, [self.members[member] for member in order[place * size : (place + 1) * size]]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Blobs:
        return self.build(self.plan(range(self.count)[index]))

    def __iter__(self) -> Iterator[Blobs]:
        return ordered_map(self.build, map(self.plan, range(self.count)), self.workers)
