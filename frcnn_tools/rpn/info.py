"""`frcnn model info`: what a model file takes, returns and says of itself."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..files.paths import StrPath
from .description import Description
from .graph import Graph
from .session import signature


class ModelInfo(NamedTuple):
    path: Path
    bytes: int
    inputs: list[str]  # each as `name type (shape)`
    outputs: list[str]
    description: Description | None
    preset: str | None  # "yolo" or "detr", if it looks like such an export

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "path": str(self.path), "description": msgspec.to_builtins(self.description)}


def model_info(model: StrPath = "default") -> ModelInfo:
    """Of a bundled model or an ONNX file, which need have no description."""
    graph = Graph(model)
    size = graph.path.stat().st_size
    return ModelInfo(graph.path, size, *signature(graph.session), graph.own_description(), graph.detector_preset)
