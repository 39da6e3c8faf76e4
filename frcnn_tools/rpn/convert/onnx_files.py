"""Loads, stamps, verifies and saves ONNX files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx

from ...errors import FrcnnError
from ...timer import Stages
from ..description import METADATA_KEY, Description
from ..net import Net, load_model
from ..proposer import DEFAULT_TOP

# Width and height. They differ on both axes after any resize rule.
_TRIAL_SIZES = ((500, 375), (300, 480))


def load_graph(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, "protobuf")
    except Exception as error:  # Protobuf's errors, and those of missing external weights.
        raise FrcnnError(f"{path}: not a readable ONNX file: {error}") from None


def stamp(model: onnx.ModelProto, description: Description) -> onnx.ModelProto:
    """Puts the description in the model's metadata, and keeps the rest of that."""
    metadata = {item.key: item.value for item in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {METADATA_KEY: description.to_json()})
    return model


@contextmanager
def verified(model: onnx.ModelProto, origin: Path) -> Iterator[Net]:
    """The model, loaded, once it has run at two image sizes. A traced export often works only at one."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model, path)
        try:
            net = load_model(path)
            for width, height in _TRIAL_SIZES:
                noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
                net.propose(noise, (width, height), DEFAULT_TOP, Stages())
        except FrcnnError as error:
            raise FrcnnError(str(error).replace(str(path), str(origin))) from None
        yield net
