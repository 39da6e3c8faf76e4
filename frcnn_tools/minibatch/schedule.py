"""Which entries make each batch. Batch k depends only on the seed and k, so any worker can build any batch."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..config import Config, ConfigLike, as_config
from ..datasets.entry import Dataset, Entry
from ..datasets.overlaps import is_usable, overlaps_of
from ..errors import FrcnnError, SettingError, counted, listed
from ..runs.parallel import ordered_map
from ..timer import Stages
from .arguments import Roidb, as_dataset, batch_number, validate_anchor_targets, whole_number
from .blobs import build_blobs, draw_scales
from .storage import Blobs, Dtype, Layout
from .targets import Normalization, fixed_normalization, measure_normalization

_MOST_BATCHES = 10**9
_LARGEST_SEED = 2**32 - 1


class Member(NamedTuple):
    """An entry of a batch. Mirroring it only then halves the memory."""

    entry: Entry
    to_mirror: bool


class Plan(NamedTuple):
    """What batch `number` shows."""

    number: int
    members: list[Member]

    @property
    def sizes(self) -> list[tuple[int, int]]:
        return [(member.entry.width, member.entry.height) for member in self.members]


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
    layout: Layout
    dtype: Dtype
    anchor_targets: bool

    @property
    def is_random(self) -> bool:
        """Whether a batch's random stream affects its blobs."""
        config = self.config
        return self.anchor_targets or not config.has_rpn or len(config.scales) > 1 or config.random_downsample

    def scales(self, plan: Plan) -> list[float]:
        """The factor by which each image will be resized."""
        return draw_scales(plan.sizes, self.config, batch_rng(self.seed, plan.number))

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
        return build_blobs(
            [self._mirrored(entry) if to_mirror else entry for entry, to_mirror in plan.members],
            self.config,
            batch_rng(self.seed, plan.number),
            layout=self.layout,
            dtype=self.dtype,
            anchor_targets=self.anchor_targets,
            normalization=self.normalization,
            stages=Stages() if stages is None else stages,
        )


class Minibatches:
    """The batches of `frcnn minibatch`, in memory. Iterating builds them in parallel; `batches[k]` builds one."""

    def __init__(
        self,
        roidb: Roidb,
        config: ConfigLike = None,
        *,
        epochs: int = 1,
        count: int | None = None,
        at_most: int | None = None,
        seed: int | None = None,
        shuffle: bool = True,
        layout: Layout | str = Layout.NHWC,
        dtype: Dtype | str = Dtype.FLOAT32,
        anchor_targets: bool = False,
        num_classes: int | None = None,
        workers: int | None = None,
    ) -> None:
        """`num_classes` is for a plain list of entries, which does not say how many classes its dataset has."""
        self.config = config = as_config(config)
        self.roidb, self.shuffle = as_dataset(roidb, num_classes), shuffle
        self.workers = None if workers is None else whole_number("workers", workers, 1, 1024)
        if not (config.has_rpn or isinstance(roidb, Dataset) or num_classes):
            raise SettingError("RoI blobs have columns for every class, so a plain list of entries needs num_classes=")
        if anchor_targets:
            validate_anchor_targets(config)

        entries = self.roidb.entries if config.use_flipped else self.roidb.plain
        adds_mirrored = config.use_flipped and not any(entry.flipped for entry in entries)
        usable = [entry for entry in entries if is_usable(entry, config)]
        if not usable:
            raise FrcnnError(
                f"{self.roidb.path}: no image has a foreground or background box, so there is nothing to train on"
            )
        self.members = [Member(entry, to_mirror=False) for entry in usable]
        self.unusable = len(entries) - len(usable)
        if adds_mirrored:
            self.members += [Member(entry, to_mirror=True) for entry in usable]
            self.unusable *= 2

        self.epoch_length = -(-len(self.members) // config.images_per_batch)
        self.count = whole_number("epochs", epochs, 0, _MOST_BATCHES) * self.epoch_length
        if count is not None:
            self.count = whole_number("count", count, 0, _MOST_BATCHES)
        if at_most is not None:
            self.count = min(self.count, whole_number("at_most", at_most, 0, _MOST_BATCHES))
        self.normalization = fixed_normalization(self.roidb.num_classes, config) or measure_normalization(
            entries, self.roidb.num_classes, config, adds_mirrored
        )
        seed = whole_number("seed", config.rng_seed if seed is None else seed, 0, _LARGEST_SEED)
        self.build = BatchBuilder(config, self.normalization, seed, Layout(layout), Dtype(dtype), bool(anchor_targets))
        self._landscape = np.array([entry.width >= entry.height for entry, _ in self.members])
        self._epoch = (-1, np.arange(0))

    @property
    def warnings(self) -> list[str]:
        """What is left out, or given to no effect."""
        warnings, config = [], self.config
        if self.unusable:
            warnings.append(f"left out {counted(self.unusable, 'entry')} with no foreground or background box")
        if not config.has_rpn and all(entry.classes.all() for entry in self.roidb):
            warnings.append(
                "with no proposals there is no background to sample; run `frcnn propose` and add --proposals FILE"
            )
        defaults = Config().anchor_target_settings()
        idle = [key for key, value in config.anchor_target_settings().items() if value != defaults.get(key)]
        if idle and not self.build.anchor_targets:
            warnings.append(f"without --anchor-targets, these have no effect: {listed(idle)}")
        return warnings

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
        return Plan(index, [self.members[member] for member in order[place * size : (place + 1) * size]])

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Blobs:
        return self.build(self.plan(batch_number(index, self.count)))

    def __iter__(self) -> Iterator[Blobs]:
        return ordered_map(self.build, map(self.plan, range(self.count)), self.workers)
