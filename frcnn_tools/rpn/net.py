"""A loaded model: a graph with its description."""

import hashlib
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..boxes import clip
from ..config import ConfigLike, as_config
from ..errors import FrcnnError, SettingError, listed
from ..files.paths import StrPath
from ..runs.parallel import ordered_map, usable_cpus
from ..timer import Stages
from .description import Description, Selection, override
from .detectors import fit_preset
from .graph import Graph
from .layer import as_probabilities, find_candidates, select_proposals, suppress
from .levels import Contradiction, read_levels
from .preprocess import Geometry, resized_size, scale_needed
from .presets import find_preset
from .proposer import Proposals
from .scores import top_indices
from .tables import read_detr, read_yolo
from .tiling import Grid, as_proposals, candidates_in_tiles, count_tiles, own_grids


class Net:
    """Made by `load_model`. Safe to call from several threads."""

    def __init__(self, graph: Graph, description: Description) -> None:
        self.graph, self.description = graph, description

    def __reduce__(self) -> tuple[Any, ...]:
        return _reload, (self.graph.name, self.graph.device, self.description, self.graph.digest)

    @property
    def path(self) -> Path:
        return self.graph.path

    @property
    def meta(self) -> dict[str, Any]:
        spec = self.description.input
        return {
            "method": "rpn",
            "model": self.graph.digest,
            "description": hashlib.sha256(self.description.to_json().encode()).hexdigest()[:16],
            "size": spec.scale or list(spec.fixed_size or (spec.short_side, spec.max_side)),
            "threshold": self.description.threshold,
            "selection": msgspec.to_builtins(self.selection) if self.description.head else None,
            "device": self.graph.device,
        }

    @property
    def selection(self) -> Selection:
        return self.description.selection

    @property
    def keeps_scale(self) -> bool:
        return self.description.input.scale is not None

    @cached_property
    def _single_threaded_copy(self) -> "Net":
        return Net(Graph(self.graph.name), self.description)

    def single_threaded(self) -> "Net":
        # One copy of the weights on a GPU serves every thread.
        return self if self.graph.threads == 1 or self.graph.device != "cpu" else self._single_threaded_copy

    def _finest_tile(self, width: int, height: int) -> tuple[int, int]:
        grid = own_grids(self.description.input, width, height)[0]
        return grid.columns[0][1], grid.rows[0][1]

    def shrink_factor(self, width: int, height: int) -> float:
        width, height = self._finest_tile(width, height)
        resized = resized_size(self.description.input, width, height)
        return max(width / resized[0], height / resized[1])

    def scale_needed(self, width: int, height: int) -> float:
        return scale_needed(self.description.input, *self._finest_tile(width, height))

    def feeds(self, image: np.ndarray, size: tuple[int, int]) -> tuple[dict[str, np.ndarray], Geometry]:
        """The graph's inputs, by name."""
        return self.graph.feeds(image, self.description.input, size)

    def run(self, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self.graph.run(feeds)

    def propose(self, image: np.ndarray, size: tuple[int, int], top: int, stages: Stages) -> Proposals:
        grids = own_grids(self.description.input, *size)
        if count_tiles(grids) == 1:
            return self._whole(image, size, stages, top)
        proposals = as_proposals(*suppress(*self._in_tiles(grids, image, size, stages), self.selection, top), size)
        stages.finish("select")
        return proposals

    def candidates(self, image: np.ndarray, size: tuple[int, int], stages: Stages) -> Proposals:
        grids = own_grids(self.description.input, *size)
        # The caller's finer tiles have covered a long one already.
        if count_tiles(grids) == 1 or not self.keeps_scale:
            return self._whole(image, size, stages)
        return as_proposals(*self._in_tiles(grids, image, size, stages), size)

    def _in_tiles(
        self, grids: list[Grid], image: np.ndarray, size: tuple[int, int], stages: Stages
    ) -> tuple[np.ndarray, np.ndarray]:
        # A thread for each tile is faster than all threads on each, once there are enough tiles to go round.
        if 1 < self.graph.threads <= count_tiles(grids) / 3:
            side_by_side = partial(ordered_map, workers=self.graph.threads)
            return candidates_in_tiles(self.single_threaded()._whole, grids, image, size, stages, side_by_side)
        return candidates_in_tiles(self._whole, grids, image, size, stages)

    def _whole(self, image: np.ndarray, size: tuple[int, int], stages: Stages, top: int | None = None) -> Proposals:
        """One run of the graph. With no `top`, gives the candidates."""
        feeds, geometry = self.feeds(image, size)
        stages.finish("resize")
        outputs = self.run(feeds)
        stages.finish("network")
        try:
            boxes, scores = _read_outputs(outputs, self.description, geometry, top)
        except Contradiction as error:
            found = listed(values.shape for values in outputs)
            raise self.graph.error(f"its outputs contradict its description: {error}", found) from None
        proposals = Proposals(clip(boxes, *size), scores)
        stages.finish("select")
        return proposals


def _read_outputs(
    outputs: list[np.ndarray], description: Description, geometry: Geometry, top: int | None
) -> Proposals:
    head, selection = description.head, description.selection
    if head is None:
        return _read_rois(outputs[0], outputs[1], geometry.scale[0], selection.min_score, top)
    if head.outputs == "maps":
        levels = read_levels(outputs, head, geometry.padded)
    else:
        levels = [(read_yolo if head.outputs == "yolo" else read_detr)(outputs, head, geometry)]
    if top is None:
        return find_candidates(levels, head, selection, geometry)
    return select_proposals(levels, head, selection, geometry, top)


def _read_rois(rois: np.ndarray, scores: np.ndarray, scale: float, min_score: float, top: int | None) -> Proposals:
    if rois.shape[1:] != (5,) or scores.size != len(rois) or not np.isfinite(rois).all():
        raise Contradiction("a full graph returns finite rois (N, 5) and N scores")
    scores = as_probabilities(scores.ravel().astype(np.float32), "probabilities")
    best = top_indices(scores, top or len(scores))
    best = best[scores[best] >= min_score]
    return Proposals(rois[best, 1:].astype(np.float32) / np.float32(scale), scores[best])


def _reload(model: StrPath, device: str, description: Description, digest: str) -> Net:
    graph = Graph(model, device)
    if graph.digest != digest:
        raise FrcnnError(f"{graph.path} is a different model on this worker; install the same frcnn everywhere")
    return Net(graph, description)


def describe(graph: Graph, preset: str | None) -> Description:
    """The preset, fitted to the graph, or else the graph's own description."""
    given = find_preset(preset) if preset else None
    if graph.is_full and given:
        raise SettingError(f"{graph.path} is a full graph, with its own proposal layer; leave --preset out")
    if not (graph.is_full or graph.is_head or graph.detector_preset):
        raise graph.error(
            "it is neither a full graph (data, im_info to rois, scores), a head graph (an image to 4-D score and delta "
            "maps), a YOLO nor a DETR. If it is a whole two-stage detector, `frcnn model import` cuts its RPN out"
        )
    description = given or graph.own_description()
    if description is None or graph.is_full != (description.head is None):
        raise graph.error(
            "it has no model description, and a guess could give plausible but wrong boxes", None, graph.preset_advice
        )
    if description.head and description.head.outputs != (graph.detector_preset or "maps"):
        raise graph.error(f"its outputs are not those of {preset or 'its description'}", None, graph.preset_advice)
    return fit_preset(given, graph) if given else description


def load_model(
    model: StrPath = "default",
    preset: str | None = None,
    config: ConfigLike = None,
    device: str = "cpu",
    threads: int | None = None,
) -> Net:
    """Loads a bundled model or an ONNX file. `threads` is for one image, and defaults to all usable CPUs."""
    settings = as_config(config)
    if threads is not None and threads < 1:
        raise SettingError(f"threads must be at least 1, not {threads}")
    graph = Graph(model, device, threads or usable_cpus())
    return Net(graph, override(describe(graph, preset), settings))
