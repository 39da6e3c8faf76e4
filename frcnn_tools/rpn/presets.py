"""The conventions of other frameworks' RPNs and detectors, as model descriptions."""

from msgspec.structs import replace

from ..errors import SettingError
from .description import NO_NMS, Anchors, Description, Head, Input, Selection

_PYRAMID = (4, 8, 16, 32, 64)
_ALL_SIZES = (32.0, 64.0, 128.0, 256.0, 512.0)
_ONE_SIZE_A_LEVEL = tuple((size,) for size in _ALL_SIZES)

_ORIGINAL_HEAD = Head(
    strides=(16,),
    anchors=Anchors(sizes=((128.0, 256.0, 512.0),)),
    scores="probabilities",
    score_channels="foreground-last",
    boxes="inclusive-wide",
)
_ORIGINAL_SELECTION = Selection(min_size=16, min_size_first=True)
_BY_LEVEL = Selection(pre_nms_top=1000, per_level=True)

_TORCHVISION_INPUT = Input(
    channels="rgb",
    mean=(123.675, 116.28, 103.53),
    std=(58.395, 57.12, 57.375),
    short_side=800,
    max_side=1333,
    resize="floor",
    size_multiple=32,
)
_TORCHVISION_SELECTION = replace(_BY_LEVEL, min_size=0.001)
_MOBILENET_HEAD = Head(strides=(32, 32, 64), anchors=Anchors(sizes=(_ALL_SIZES,) * 3, style="torchvision"))
_DETECTRON2_INPUT = Input(mean=(103.53, 116.28, 123.675), short_side=800, max_side=1333, resize="round")

PRESETS = {
    "py-faster-rcnn": Description(head=_ORIGINAL_HEAD, selection=_ORIGINAL_SELECTION),
    "tffrcnn": Description(
        input=Input(layout="nhwc"),
        head=replace(_ORIGINAL_HEAD, layout="nhwc", score_channels="interleaved"),
        selection=_ORIGINAL_SELECTION,
    ),
    "tf-faster-rcnn": Description(
        input=Input(layout="nhwc"),
        head=replace(_ORIGINAL_HEAD, layout="nhwc"),
        selection=replace(_ORIGINAL_SELECTION, min_size=0),
    ),
    "torchvision": Description(
        input=_TORCHVISION_INPUT,
        head=Head(strides=_PYRAMID, anchors=Anchors(sizes=_ONE_SIZE_A_LEVEL, style="torchvision")),
        selection=_TORCHVISION_SELECTION,
    ),
    "torchvision-mobilenet": Description(
        input=_TORCHVISION_INPUT, head=_MOBILENET_HEAD, selection=replace(_TORCHVISION_SELECTION, min_score=0.05)
    ),
    "torchvision-mobilenet-320": Description(
        input=replace(_TORCHVISION_INPUT, short_side=320, max_side=640),
        head=_MOBILENET_HEAD,
        selection=replace(_TORCHVISION_SELECTION, min_score=0.05, pre_nms_top=150),
    ),
    "detectron2": Description(
        input=replace(_DETECTRON2_INPUT, size_multiple=32),
        head=Head(strides=_PYRAMID, anchors=Anchors(sizes=_ONE_SIZE_A_LEVEL, style="detectron2")),
        selection=_BY_LEVEL,
    ),
    "detectron2-c4": Description(
        input=_DETECTRON2_INPUT, head=Head(strides=(16,), anchors=Anchors(sizes=(_ALL_SIZES,), style="detectron2"))
    ),
    "maskrcnn-benchmark": Description(
        input=Input(short_side=800, max_side=1333, resize="truncate", size_multiple=32),
        head=Head(strides=_PYRAMID, anchors=Anchors(sizes=_ONE_SIZE_A_LEVEL), boxes="inclusive"),
        selection=_BY_LEVEL,
    ),
    # detectors.py fits these two to each export.
    "yolo": Description(
        input=Input(
            channels="rgb",
            mean=(0, 0, 0),
            std=(255, 255, 255),
            short_side=640,
            max_side=640,
            resize="letterbox",
            size_multiple=32,
        ),
        head=Head(strides=(0,), scores="probabilities", outputs="yolo"),
        selection=Selection(pre_nms_top=30_000),
    ),
    "detr": Description(
        input=replace(_TORCHVISION_INPUT, resize="detr", size_multiple=1),
        head=Head(strides=(0,), scores="softmax", outputs="detr"),
        selection=Selection(nms=NO_NMS),
    ),
}
PRESET_OFFER = f"--preset takes {', '.join(PRESETS)}"


def find_preset(name: str) -> Description:
    if name not in PRESETS:
        raise SettingError(f"there is no preset {name!r}; {PRESET_OFFER}")
    return PRESETS[name]
