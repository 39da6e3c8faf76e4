"""An ONNX file, opened: what it takes and returns, and how to run it."""

import hashlib
from functools import cached_property
from importlib import resources
from pathlib import Path

import numpy as np

from ..errors import FrcnnError, listed
from ..files.paths import StrPath
from .description import METADATA_KEY, Description, Input, parse_description
from .preprocess import Geometry, preprocess
from .presets import PRESET_OFFER
from .session import open_session, runtime_message, signature

BUNDLED = ("fast", "default", "accurate")
DETR_OUTPUTS = ("logits", "pred_boxes")
_FULL_OUTPUTS = ("rois", "scores")
# A sliver is padded to this, so that the coarsest feature map still has a cell.
_MIN_INPUT_SIDE = 32
_DTYPES = {"tensor(float16)": np.float16, "tensor(float)": np.float32, "tensor(bool)": np.bool_}


def model_path(model: StrPath) -> Path:
    if model in BUNDLED:
        return Path(str(resources.files("frcnn_models") / f"{model}.onnx"))
    if not Path(model).is_file():
        raise FrcnnError(f"{model}: no such model; --model takes an ONNX file, or one of {listed(BUNDLED)}")
    return Path(model)


class Graph:
    """Safe to run from several threads."""

    def __init__(self, model: StrPath, device: str = "cpu", threads: int = 1) -> None:
        self.path, self.device, self.threads = model_path(model), device, threads
        # What finds the same file from another folder, or a bundled one on another machine.
        self.name = model if model in BUNDLED else self.path.absolute()
        self.session = open_session(self.path, device, threads)
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self._inputs = {item.name: (item.shape, item.type) for item in self.session.get_inputs()}
        self._output_ranks = {item.name: len(item.shape) for item in self.session.get_outputs()}
        self._images = [shape for name, (shape, _) in self._inputs.items() if name not in ("im_info", "pixel_mask")]

    @cached_property
    def digest(self) -> str:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    @property
    def is_full(self) -> bool:
        return set(self._inputs) == {"data", "im_info"} and set(self._output_ranks).issuperset(_FULL_OUTPUTS)

    @property
    def is_head(self) -> bool:
        return len(self._inputs) == 1 and set(self._output_ranks.values()) <= {0, 4}

    @property
    def detector_preset(self) -> str | None:
        """The preset of the detectors whose exports look like this one."""
        if len(self._images) != 1:
            return None
        if set(self._output_ranks).issuperset(DETR_OUTPUTS):
            return "detr"
        ranks = sorted(self._output_ranks.values())
        # Beside its table, a YOLO may return mask prototypes or its raw maps.
        return "yolo" if ranks.count(3) == 1 and ranks[0] == 3 else None

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        """The width and height of an NCHW input, if it takes no others."""
        size = tuple(self._images[0][:-3:-1])
        return size if len(size) == 2 and all(isinstance(side, int) for side in size) else None

    @property
    def preset_advice(self) -> str:
        preset = self.detector_preset
        return f"it looks like a {preset.upper()} export: give --preset {preset}" if preset else PRESET_OFFER

    def own_description(self) -> Description | None:
        """The description in the file's metadata or, for a full graph, the one that the contract implies."""
        if text := self.metadata.get(METADATA_KEY):
            return parse_description(text.encode(), self.path)
        if self.is_full:
            return Description(input=Input(layout="nhwc" if self._images[0][-1:] == [3] else "nchw"))
        return None

    def error(self, problem: str, found: str | None = None, advice: str = PRESET_OFFER) -> FrcnnError:
        inputs, outputs = signature(self.session)
        return FrcnnError(
            f"{self.path}: {problem}.\n  inputs: {listed(inputs)}\n  outputs: {found or listed(outputs)}\n  {advice}"
        )

    def feeds(self, image: np.ndarray, spec: Input, size: tuple[int, int]) -> tuple[dict[str, np.ndarray], Geometry]:
        """The inputs by name, for an image of the full `size`."""
        blob, geometry = preprocess(image, spec, size, _MIN_INPUT_SIDE)
        feeds = {}
        for name, (shape, kind) in self._inputs.items():
            if name == "im_info":
                values = np.array([[*geometry.size[::-1], geometry.scale[0]]], np.float32)
            elif name == "pixel_mask":
                # Nothing is padding. Some exports fix this input's size, and stretch it themselves.
                pairs = zip(shape, (1, *geometry.padded[::-1]), strict=False)
                values = np.ones([side if isinstance(side, int) else ours for side, ours in pairs], np.int64)
            else:
                values = blob
            if values.dtype != np.uint8:
                values = values.astype(_DTYPES.get(kind, values.dtype), copy=False)
            # Some exports leave the batch axis out.
            feeds[name] = values[0] if len(shape) == values.ndim - 1 else values
        return feeds, geometry

    @cached_property
    def _wanted_outputs(self) -> tuple[str, ...] | None:
        return _FULL_OUTPUTS if self.is_full else DETR_OUTPUTS if self.detector_preset == "detr" else None

    def run(self, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        try:
            return list(self.session.run(self._wanted_outputs, feeds))
        except Exception as error:
            shapes = listed(values.shape for values in feeds.values())
            raise self.error(
                f"it fails on an input of {shapes}, so its layout is another or it was exported for one image size: "
                + runtime_message(error).rstrip(".")
            ) from None
