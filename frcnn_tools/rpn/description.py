"""A model description: all the conventions that a head graph's numbers depend on."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta

from .. import limits
from ..config import PIXEL_MEANS, Config, Fraction, Positive, Positives, Side
from ..errors import FrcnnError, SettingError
from ..files.text import parse_json

METADATA_KEY = "frcnn"
VERSION = 2
NO_NMS = ((1.0, 1.0),)
T = TypeVar("T", bound=msgspec.Struct)


class _Part(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Input(_Part, frozen=True, kw_only=True):
    """How an image becomes the graph's input. `mean` and `std` are on a scale of 255, in the order of `channels`."""

    layout: Literal["nchw", "nhwc"] = "nchw"
    channels: Literal["bgr", "rgb"] = "bgr"
    dtype: Literal["float32", "uint8"] = "float32"
    mean: tuple[float, float, float] = PIXEL_MEANS
    std: tuple[Positive, Positive, Positive] = (1.0, 1.0, 1.0)
    short_side: Side = 600
    max_side: Side = 1000
    resize: Literal["factor", "floor", "truncate", "round", "multiple", "detr", "stretch", "letterbox"] = "factor"
    size_multiple: Side = 1
    max_aspect: Positive | None = None  # a longer image is also run in tiles
    scale: Positive | None = None  # resize by this factor, in place of short_side and max_side
    tile: Side | None = None  # an image that is longer than this once resized is run in tiles
    fixed_size: tuple[Side, Side] | None = None  # the only width and height that the graph takes

    def __post_init__(self) -> None:
        if self.tile and not self.scale:
            raise ValueError("`tile` needs `scale`")


class Anchors(_Part, frozen=True, kw_only=True):
    sizes: tuple[Positives, ...]  # for each level, in pixels
    ratios: Positives = (0.5, 1.0, 2.0)  # height over width
    style: Literal["faster-rcnn", "torchvision", "detectron2"] = "faster-rcnn"


class Head(_Part, frozen=True, kw_only=True):
    """What the outputs mean. Without anchors, a box is its distances in pixels from the middle of its cell."""

    strides: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(min_length=1)]  # 0: one cell, at the origin
    anchors: Anchors | None = None
    layout: Literal["nchw", "nhwc"] = "nchw"
    # "softmax" is logits over classes, the last of which is "no object".
    scores: Literal["logits", "probabilities", "softmax"] = "logits"
    score_channels: Literal["single", "foreground-last", "interleaved"] = "single"
    # "inclusive-wide" is py-faster-rcnn's: it decodes x2 as cx + w / 2, and then treats that as inclusive.
    boxes: Literal["continuous", "inclusive", "inclusive-wide"] = "continuous"
    outputs: Literal["maps", "yolo", "detr"] = "maps"  # a detector's table of boxes is one level, of stride 0
    classes: Annotated[int, Meta(ge=1)] | None = None  # in a YOLO's table


class Selection(_Part, frozen=True, kw_only=True):
    pre_nms_top: Annotated[int, Meta(ge=1)] = 6000
    per_level: bool = False
    # (IoU threshold, weight) for each pass. A box's score is multiplied by the highest weight of a pass it survives.
    nms: Annotated[tuple[tuple[Fraction, Fraction], ...], Meta(min_length=1)] = ((0.7, 1.0),)
    min_size: Annotated[float, Meta(ge=0)] = 0.0
    # The originals measure min_size before resizing and apply it before top-k; their successors do neither.
    min_size_first: bool = False
    min_score: Fraction = 0.0


class Origin(_Part, frozen=True, kw_only=True):
    """How a model that we trained came to be."""

    started_from: tuple[str, ...]  # the starting model, then what that one started from, and so on
    dataset: str
    images: int
    steps: int
    seed: int


class Description(_Part, frozen=True, kw_only=True):
    """A full graph has no `head`."""

    version: int = VERSION
    input: Input = Input()
    head: Head | None = None
    selection: Selection = Selection()
    threshold: Fraction | None = None  # the measured score that best separates objects from the rest
    origin: Origin | None = None

    def __post_init__(self) -> None:
        if self.head and self.head.anchors and len(self.head.anchors.sizes) != len(self.head.strides):
            raise SettingError(
                f"anchor sizes are given for {len(self.head.anchors.sizes)} levels and strides for "
                f"{len(self.head.strides)}; set ANCHOR_SIZES and ANCHOR_STRIDES with one item a level"
            )

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


class _Versioned(msgspec.Struct):
    version: int = VERSION


def parse_description(text: bytes, where: object) -> Description:
    version = parse_json(text, _Versioned, where, "a model description").version
    if version > VERSION:
        raise FrcnnError(f"{where}: its description has version {version}; upgrade frcnn to read it")
    return parse_json(text, Description, where, "a model description")


def _replace(part: T, **values: object) -> T:
    return msgspec.structs.replace(part, **{name: value for name, value in values.items() if value is not None})


def _override_anchors(head: Head, config: Config) -> Head:
    if head.anchors is None:
        # ANCHOR_SCALES stands in every TFFRCNN file, and so is passed over.
        if config.anchor_sizes or config.anchor_ratios or config.anchor_strides:
            raise SettingError("this model has no anchors, so ANCHOR_SIZES, _RATIOS and _STRIDES do not apply")
        return head
    strides, sizes = config.anchor_strides or head.strides, head.anchors.sizes
    if config.anchor_sizes:
        sizes = tuple(size if isinstance(size, tuple) else (size,) for size in config.anchor_sizes)
        sizes = (sum(sizes, ()),) if len(strides) == 1 else sizes
    elif config.anchor_scales:
        sizes = tuple(tuple(scale * stride for scale in config.anchor_scales) for stride in strides)
    return _replace(head, strides=strides, anchors=_replace(head.anchors, sizes=sizes, ratios=config.anchor_ratios))


def _override_size(spec: Input, config: Config) -> Input:
    if not (config.test_scales or config.test_max_size):
        return spec
    if spec.fixed_size:
        raise SettingError(
            "this model takes only images of {} x {}, so TEST.SCALES and TEST.MAX_SIZE do not apply; export it with a "
            "dynamic size, or use --tile".format(*spec.fixed_size)
        )
    short_side = config.test_scales[0] if config.test_scales else spec.short_side
    # The cap on the long side grows with the short one, or it would undo the setting.
    grown = min(round(spec.max_side * short_side / spec.short_side), limits.MAX_RESIZED_SIDE)
    max_side = config.test_max_size or max(spec.max_side, grown)
    return msgspec.structs.replace(spec, short_side=short_side, max_side=max_side, scale=None, tile=None)


def override(description: Description, config: Config) -> Description:
    """The description with the keys that the user set."""
    old = _override_size(description.input, config)
    takes_means = "pixel_means" in config.given and old.dtype == "float32"
    means = config.pixel_means if old.channels == "bgr" else config.pixel_means[::-1]
    top = config.test_rpn_pre_nms_top_n
    return _replace(
        description,
        input=_replace(old, mean=means if takes_means else None),
        head=description.head and _override_anchors(description.head, config),
        selection=_replace(
            description.selection,
            # To the originals, 0 and -1 mean all.
            pre_nms_top=top if top is None or top > 0 else 2**31,
            nms=None if config.test_rpn_nms_thresh is None else ((config.test_rpn_nms_thresh, 1.0),),
            min_size=config.test_rpn_min_size,
            min_score=config.test_rpn_score_thresh,
        ),
    )
