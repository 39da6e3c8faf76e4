"""Region proposals and Faster R-CNN training minibatches.

Boxes are float32 (N, 4): x1 y1 x2 y2, 0-based and inclusive. Images are uint8 BGR (H, W, 3).
"""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .boxes import box_iou as box_iou
    from .check import CheckReport as CheckReport
    from .check import check_dataset as check_dataset
    from .config import Config as Config
    from .config import load_config as load_config
    from .datasets.entry import Dataset as Dataset
    from .datasets.entry import Entry as Entry
    from .datasets.write import write_roidb as write_roidb
    from .errors import FrcnnError as FrcnnError
    from .errors import ImageError as ImageError
    from .errors import SettingError as SettingError
    from .files.images import read_image as read_image
    from .minibatch.anchor_fit import AnchorReport as AnchorReport
    from .minibatch.anchor_fit import fit_anchors as fit_anchors
    from .minibatch.blobs import get_minibatch as get_minibatch
    from .minibatch.dump import DumpReport as DumpReport
    from .minibatch.dump import write_minibatches as write_minibatches
    from .minibatch.reader import MinibatchDump as MinibatchDump
    from .minibatch.schedule import Minibatches as Minibatches
    from .proposals.audit.run import audit_dataset as audit_dataset
    from .proposals.audit.suspect import Suspect as Suspect
    from .proposals.convert import Conversion as Conversion
    from .proposals.convert import convert_proposals as convert_proposals
    from .proposals.export.run import ExportSummary as ExportSummary
    from .proposals.export.run import export_proposals as export_proposals
    from .proposals.formats.table import read_proposals as read_proposals
    from .proposals.generate import im_proposals as im_proposals
    from .proposals.generate import imdb_proposals as imdb_proposals
    from .proposals.int8 import write_int8_model as write_int8_model
    from .proposals.measure import RecallReport as RecallReport
    from .proposals.measure import measure_recall as measure_recall
    from .proposals.recall import RecallFigures as RecallFigures
    from .proposals.recall import evaluate_recall as evaluate_recall
    from .proposals.record import ProposalRecord as ProposalRecord
    from .proposals.roidb import load_roidb as load_roidb
    from .proposals.run import ProposeReport as ProposeReport
    from .proposals.run import propose_to_file as propose_to_file
    from .proposals.selective_search import SelectiveSearch as SelectiveSearch
    from .proposals.write import write_proposals as write_proposals
    from .rpn.convert.importing import import_model as import_model
    from .rpn.info import ModelInfo as ModelInfo
    from .rpn.info import model_info as model_info
    from .rpn.net import Net as Net
    from .rpn.net import load_model as load_model
    from .rpn.proposer import Proposals as Proposals
    from .timer import Timer as Timer
    from .training.command import TrainingReport as TrainingReport
    from .training.command import train_model as train_model
    from .visualize.anchor_plot import plot_anchors as plot_anchors
    from .visualize.gallery import GalleryReport as GalleryReport
    from .visualize.gallery import write_gallery as write_gallery
    from .visualize.notebook import draw_boxes as draw_boxes

# ONNX Runtime reports to its makers unless this is set before it starts. Every way into the library passes here,
# a Dask worker's included. Once it has started, only its later events can be stopped.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"
if os.environ["ORT_DISABLE_TELEMETRY"] == "1" and sys.modules.get("onnxruntime"):
    sys.modules["onnxruntime"].disable_telemetry_events()

# Loaded on first use, so that `frcnn --help` and each command import only what they need.
_HOMES = {
    "AnchorReport": "minibatch.anchor_fit",
    "CheckReport": "check",
    "Config": "config",
    "Conversion": "proposals.convert",
    "Dataset": "datasets.entry",
    "DumpReport": "minibatch.dump",
    "Entry": "datasets.entry",
    "ExportSummary": "proposals.export.run",
    "FrcnnError": "errors",
    "GalleryReport": "visualize.gallery",
    "ImageError": "errors",
    "MinibatchDump": "minibatch.reader",
    "Minibatches": "minibatch.schedule",
    "ModelInfo": "rpn.info",
    "Net": "rpn.net",
    "ProposalRecord": "proposals.record",
    "Proposals": "rpn.proposer",
    "ProposeReport": "proposals.run",
    "RecallFigures": "proposals.recall",
    "RecallReport": "proposals.measure",
    "SelectiveSearch": "proposals.selective_search",
    "SettingError": "errors",
    "Suspect": "proposals.audit.suspect",
    "Timer": "timer",
    "TrainingReport": "training.command",
    "audit_dataset": "proposals.audit.run",
    "box_iou": "boxes",
    "check_dataset": "check",
    "convert_proposals": "proposals.convert",
    "draw_boxes": "visualize.notebook",
    "evaluate_recall": "proposals.recall",
    "export_proposals": "proposals.export.run",
    "fit_anchors": "minibatch.anchor_fit",
    "get_minibatch": "minibatch.blobs",
    "im_proposals": "proposals.generate",
    "imdb_proposals": "proposals.generate",
    "import_model": "rpn.convert.importing",
    "load_config": "config",
    "load_model": "rpn.net",
    "load_roidb": "proposals.roidb",
    "measure_recall": "proposals.measure",
    "model_info": "rpn.info",
    "plot_anchors": "visualize.anchor_plot",
    "propose_to_file": "proposals.run",
    "read_image": "files.images",
    "read_proposals": "proposals.formats.table",
    "train_model": "training.command",
    "write_gallery": "visualize.gallery",
    "write_int8_model": "proposals.int8",
    "write_minibatches": "minibatch.dump",
    "write_proposals": "proposals.write",
    "write_roidb": "datasets.write",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .arguments import explaining

    value = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if not isinstance(value, type):
        value = explaining(value)
        value.__module__ = __name__  # where pickle finds it
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
