"""A loaded model: a full graph, or a head graph with its description."""

import hashlib
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnxruntime

from ..boxes import clip
from ..config import Config
from ..errors import FrcnnError, SettingError, listed
from ..files.paths import StrPath
from ..runs.parallel import usable_cpus
from ..timer import Stages
from .description import METADATA_KEY, Description, Input, Selection, override, parse_description
from .layer import as_probabilities, select_proposals
from .levels import Contradiction, read_levels
from .preprocess import Geometry, preprocess, scale_needed
from .presets import PRESET_OFFER, find_preset
from .proposer import Proposals
from .scores import top_indices
from .session import open_session, runtime_message, signature
from .tiling import crop, merge_windows, own_windows, size_of

BUNDLED = ("fast", "default", "accurate")
# A sliver is padded to this, so that the coarsest feature map still has a cell.
_MIN_INPUT_SIDE = 32


def model_path(model: StrPath) -> Path:
    if model in BUNDLED:
        return Path(str(resources.files("frcnn_models") / f"{model}.onnx"))
    if not Path(model).is_file():
        raise FrcnnError(f"{model}: no such model; --model takes an ONNX file, or one of {listed(BUNDLED)}")
    return Path(model)


def is_full_graph(session: onnxruntime.InferenceSession) -> bool:
    inputs, outputs = ({item.name for item in items} for items in (session.get_inputs(), session.get_outputs()))
    return inputs == {"data", "im_info"} and outputs >= {"rois", "scores"}


def own_description(session: onnxruntime.InferenceSession, where: object) -> Description | None:
    """The description in the file's metadata or, for a full graph, the one that the contract implies."""
    if text := session.get_modelmeta().custom_metadata_map.get(METADATA_KEY):
        return parse_description(text.encode(), where)
    if is_full_graph(session):
        shape = next(item.shape for item in session.get_inputs() if item.name == "data")
        return Description(input=Input(layout="nhwc" if shape[-1:] == [3] else "nchw"))
    return None


class Net:
    """Made by `load_model`. Safe to call from several threads."""

    def __init__(self, model: StrPath, preset: Description | None, config: Config, device: str, threads: int) -> None:
        self._arguments = (model if model in BUNDLED else Path(model).absolute(), preset, config, device)
        self.path, self._threads = model_path(model), threads
        self._session = open_session(self.path, device, threads)
        self._inputs = {item.name: item.shape for item in self._session.get_inputs()}
        full = is_full_graph(self._session)
        if full and preset:
            raise SettingError(f"{self.path} is a full graph, with its own proposal layer; leave --preset out")
        if not full and (
            len(self._inputs) != 1 or any(len(item.shape) not in (0, 4) for item in self._session.get_outputs())
        ):
            raise self._contract_error(
                "it is neither a full graph (data, im_info to rois, scores) nor a head graph (an image to 4-D score "
                "and delta maps). If it is a whole detector, `frcnn model import` cuts its RPN out"
            )
        description = preset or own_description(self._session, self.path)
        if description is None or full != (description.head is None):
            raise self._contract_error("it has no model description, and a guess could give plausible but wrong boxes")
        self.description = override(description, config)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reload, (self._arguments, self.digest)

    def _contract_error(self, problem: str, found: str | None = None) -> FrcnnError:
        inputs, outputs = signature(self._session)
        return FrcnnError(
            f"{self.path}: {problem}.\n  inputs: {listed(inputs)}\n  outputs: {found or listed(outputs)}\n"
            f"  {PRESET_OFFER}"
        )

    @cached_property
    def digest(self) -> str:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    @property
    def is_quantized(self) -> bool:
        return b"QuantizeLinear" in self.path.read_bytes()

    @property
    def meta(self) -> dict[str, Any]:
        spec = self.description.input
        return {
            "method": "rpn",
            "model": self.digest,
            "description": hashlib.sha256(self.description.to_json().encode()).hexdigest()[:16],
            "size": spec.scale or [spec.short_side, spec.max_side],
            "threshold": self.description.threshold,
            "selection": msgspec.to_builtins(self.description.selection) if self.description.head else None,
            "device": self._arguments[3],
        }

    @cached_property
    def _single_threaded_copy(self) -> "Net":
        return Net(*self._arguments, threads=1)

    def single_threaded(self) -> "Net":
        return self if self._threads == 1 else self._single_threaded_copy

    def scale_needed(self, width: int, height: int) -> float:
        spec = self.description.input
        return max(scale_needed(spec, *size_of(view)) for view in own_windows(spec, width, height))

    def feeds(self, image: np.ndarray, size: tuple[int, int]) -> tuple[dict[str, np.ndarray], Geometry]:
        """The graph's inputs, by name."""
        blob, geometry = preprocess(image, self.description.input, size, _MIN_INPUT_SIDE)
        info = np.array([[*geometry.size[::-1], geometry.scale[0]]], np.float32)
        feeds = {}
        for name, shape in self._inputs.items():
            values = info if name == "im_info" else blob
            # Some exports leave the batch axis out.
            feeds[name] = values[0] if len(shape) == values.ndim - 1 else values
        return feeds, geometry

    def run(self, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        try:
            return list(self._session.run(None if self.description.head else ["rois", "scores"], feeds))
        except Exception as error:
            shapes = listed(values.shape for values in feeds.values())
            raise self._contract_error(
                f"it fails on an input of {shapes}, so its layout is another or it was exported for one image size: "
                + runtime_message(error).rstrip(".")
            ) from None

    def propose(self, image: np.ndarray, size: tuple[int, int], top: int, stages: Stages) -> Proposals:
        selection, views = self.description.selection, own_windows(self.description.input, *size)
        if len(views) == 1:
            return self._propose_whole(image, size, selection, top, stages)
        whole = (0, 0, *size)
        unsuppressed = msgspec.structs.replace(selection, nms=((1.0, 1.0),))
        results = [
            self._propose_whole(crop(image, view, whole), size_of(view), unsuppressed, selection.pre_nms_top, stages)
            for view in views
        ]
        boxes, scores = merge_windows(views, whole, results, selection.nms, top)
        stages.finish("select")
        return Proposals(boxes, scores)

    def _propose_whole(
        self, image: np.ndarray, size: tuple[int, int], selection: Selection, top: int, stages: Stages
    ) -> Proposals:
        feeds, geometry = self.feeds(image, size)
        stages.finish("resize")
        outputs = self.run(feeds)
        stages.finish("network")
        head = self.description.head
        try:
            if head:
                levels = read_levels(outputs, head, geometry.padded)
                boxes, scores = select_proposals(levels, head, selection, geometry, top)
            else:
                boxes, scores = _read_rois(outputs[0], outputs[1], geometry.scale[0], top)
        except Contradiction as error:
            found = listed(values.shape for values in outputs)
            raise self._contract_error(f"its outputs contradict its description: {error}", found) from None
        boxes = clip(boxes, *size)
        stages.finish("select")
        return Proposals(boxes, scores)


def _read_rois(rois: np.ndarray, scores: np.ndarray, scale: float, top: int) -> tuple[np.ndarray, np.ndarray]:
    if rois.shape[1:] != (5,) or scores.size != len(rois) or not np.isfinite(rois).all():
        raise Contradiction("a full graph returns finite rois (N, 5) and N scores")
    scores = as_probabilities(scores.ravel().astype(np.float32), "probabilities")
    best = top_indices(scores, top)
    return rois[best, 1:].astype(np.float32) / np.float32(scale), scores[best]


def _reload(arguments: tuple[StrPath, Description | None, Config, str], digest: str) -> Net:
    net = Net(*arguments, threads=1)
    if net.digest != digest:
        raise FrcnnError(f"{net.path} is a different model on this worker; install the same frcnn everywhere")
    return net


def load_model(
    model: StrPath = "default",
    preset: str | None = None,
    config: Config | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> Net:
    """Loads a bundled model or an ONNX file. `threads` is for one image, and defaults to all usable CPUs."""
    return Net(model, find_preset(preset) if preset else None, config or Config(), device, threads or usable_cpus())
