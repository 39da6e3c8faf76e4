"""Settings, under the names that the originals' YAML files give them."""

import difflib
import math
import os
import reprlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from . import limits
from .errors import FrcnnError, SettingError
from .files.paths import StrPath
from .files.text import parse_yaml, read_yaml

Side = Annotated[int, Meta(ge=1, le=limits.MAX_RESIZED_SIDE)]
Count = Annotated[int, Meta(ge=1, le=limits.MAX_PROPOSALS)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Overlap = Annotated[float, Meta(gt=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Positives = Annotated[tuple[Positive, ...], Meta(min_length=1)]
Four = tuple[float, float, float, float]

PIXEL_MEANS = (102.9801, 115.9465, 122.7717)


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """Make one with `load_config`, which checks the values. A field is its key in lower case, less `TRAIN.`."""

    pixel_means: tuple[float, float, float] = PIXEL_MEANS
    rng_seed: Annotated[int, Meta(ge=0, lt=2**32)] = 3

    has_rpn: bool = True
    scales: Annotated[tuple[Side, ...], Meta(min_length=1)] = (600,)
    max_size: Side = 1000
    random_downsample: bool = False
    use_flipped: bool = True
    aspect_grouping: bool = True
    ims_per_batch: Count | None = None
    batch_size: Count = 128
    fg_fraction: Fraction = 0.25
    fg_thresh: Overlap = 0.5
    bg_thresh_hi: Fraction = 0.5
    bg_thresh_lo: Fraction = 0.1
    bbox_reg: bool = True
    bbox_thresh: Overlap = 0.5
    bbox_inside_weights: Four = (1.0, 1.0, 1.0, 1.0)
    bbox_normalize_targets: bool = True
    bbox_normalize_targets_precomputed: bool = True
    bbox_normalize_means: Four = (0.0, 0.0, 0.0, 0.0)
    bbox_normalize_stds: tuple[Positive, Positive, Positive, Positive] = (0.1, 0.1, 0.2, 0.2)

    rpn_positive_overlap: Overlap = 0.7
    rpn_negative_overlap: Fraction = 0.3
    rpn_clobber_positives: bool = False
    rpn_fg_fraction: Fraction = 0.5
    rpn_batchsize: Annotated[int, Meta(ge=1)] = 256
    rpn_bbox_inside_weights: Four = (1.0, 1.0, 1.0, 1.0)
    rpn_positive_weight: Annotated[float, Meta(ge=-1e9, lt=1)] = -1.0
    dontcare_area_intersection_hi: Annotated[float, Meta(ge=0, le=1e9)] = 0.5
    preclude_hard_samples: bool = True
    anchor_grid_rounding: Literal["floor", "ceil"] = "floor"

    # None leaves the model's own value or, in training, the standard anchors.
    test_scales: tuple[Side] | None = None
    test_max_size: Side | None = None
    test_rpn_nms_thresh: Fraction | None = None
    test_rpn_pre_nms_top_n: int | None = None
    test_rpn_post_nms_top_n: Count | None = None
    test_rpn_min_size: Annotated[float, Meta(ge=0)] | None = None
    test_rpn_score_thresh: Fraction | None = None
    anchor_scales: Positives | None = None
    anchor_sizes: Annotated[tuple[Positive | Positives, ...], Meta(min_length=1)] | None = None
    anchor_ratios: Positives | None = None
    anchor_strides: Annotated[tuple[Side, ...], Meta(min_length=1)] | None = None

    # The fields that the user set, even if to their defaults.
    given: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.has_rpn and self.images_per_batch != 1:
            raise SettingError(
                f"RPN mode takes one image a batch, but TRAIN.IMS_PER_BATCH is {self.ims_per_batch}; "
                "use --set TRAIN.IMS_PER_BATCH=1 or --mode roi"
            )
        if self.batch_size % self.images_per_batch:
            raise SettingError(
                f"TRAIN.IMS_PER_BATCH ({self.images_per_batch}) must divide TRAIN.BATCH_SIZE ({self.batch_size})"
            )
        if self.bg_thresh_lo > self.bg_thresh_hi:
            raise SettingError(
                f"TRAIN.BG_THRESH_LO ({self.bg_thresh_lo}) is above TRAIN.BG_THRESH_HI ({self.bg_thresh_hi})"
            )
        if self.rpn_positive_weight == 0:
            raise SettingError("TRAIN.RPN_POSITIVE_WEIGHT is between 0 and 1, or -1 for equal weights, not 0")
        for field in ("pixel_means", "bbox_inside_weights", "bbox_normalize_means", "rpn_bbox_inside_weights"):
            if not all(map(math.isfinite, getattr(self, field))):
                raise SettingError(f"{key_of(field)} must be finite, not {getattr(self, field)}")

    @property
    def images_per_batch(self) -> int:
        return self.ims_per_batch or (1 if self.has_rpn else 2)

    @property
    def sets_targets(self) -> bool:
        """Whether the user chose how regression targets are made, so that a pickle's own no longer apply."""
        return any(
            field in self.given or getattr(self, field) != getattr(_DEFAULTS, field)
            for field in self.__struct_fields__
            if field.startswith(("bbox_thresh", "bbox_normalize"))
        )

    def batch_settings(self) -> dict[str, Any]:
        """What affects every minibatch, by key."""
        fields = (field for field in _FIELDS.values() if not field.startswith(("test_", *_ANCHOR_TARGET_FIELDS)))
        values = {key_of(field): getattr(self, field) for field in fields}
        return values | {"TRAIN.IMS_PER_BATCH": self.images_per_batch}

    def anchor_target_settings(self) -> dict[str, Any]:
        """What affects only anchor targets, by key. A key with no value is left out."""
        values = {
            key: getattr(self, field) for key, field in _FIELDS.items() if field.startswith(_ANCHOR_TARGET_FIELDS)
        }
        return {key: value for key, value in values.items() if value is not None}


# What the library's `config` arguments take: a Config, a dict of keys, a YAML file's path, or None for the defaults.
ConfigLike = Config | Mapping[str, Any] | StrPath | None


def key_of(field: str) -> str:
    if field.startswith("test_"):
        return field.upper().replace("_", ".", 1)
    return field.upper() if field.startswith(("pixel_", "rng_", "anchor_")) else f"TRAIN.{field.upper()}"


_DEFAULTS = Config()
_FIELDS = {key_of(field): field for field in Config.__struct_fields__ if field != "given"}
_ANCHOR_TARGET_FIELDS = ("anchor_", "rpn_", "dontcare_", "preclude_")
_LISTS = ("scales", "means", "stds", "weights", "sizes", "ratios", "strides")
# The solver, logging, network and detection keys of TFFRCNN, py-faster-rcnn and tf-faster-rcnn.
_PASSED_OVER = {
    prefix + name
    for prefix, names in {
        "": """DATA_DIR DEDUP_BOXES EPS EXP_DIR GPU_ID IS_EXTRAPOLATING IS_MULTISCALE IS_RPN LOG_DIR MATLAB MODELS_DIR
            NCLASSES NET_NAME POOLING_MODE POOLING_SIZE REGION_PROPOSAL ROOT_DIR RPN_CHANNELS SUBCLS_NAME USE_E2E_TF
            USE_GPU_NMS""",
        "TRAIN.": """ASPECTS BIAS_DECAY DISPLAY DOUBLE_BIAS GAMMA KERNEL_SIZE LEARNING_RATE LOG_IMAGE_ITERS MOMENTUM
            OHEM PROPOSAL_METHOD RPN_MIN_SIZE RPN_NMS_THRESH RPN_POST_NMS_TOP_N RPN_PRE_NMS_TOP_N SCALES_BASE
            SNAPSHOT_INFIX SNAPSHOT_ITERS SNAPSHOT_KEPT SNAPSHOT_PREFIX SOLVER STEPSIZE SUMMARY_INTERVAL TRUNCATED
            USE_ALL_GT USE_GT USE_PREFETCH WEIGHT_DECAY""",
        "TEST.": "BBOX_REG HAS_RPN MODE NMS PROPOSAL_METHOD RPN_TOP_N SVM",
    }.items()
    for name in names.split()
}


def _flatten(settings: Mapping[Any, Any]) -> Iterable[tuple[str, Any]]:
    for key, value in settings.items():
        if key in ("TRAIN", "TEST") and isinstance(value, Mapping | None):
            yield from ((f"{key}.{name}", inner) for name, inner in (value or {}).items())
        else:
            yield str(key), value


def _convert(key: str, value: Any, where: str) -> Any:
    field = _FIELDS[key]
    value = value.tolist() if hasattr(value, "tolist") else value
    if field.endswith(_LISTS):
        # People type 600, 400,600 and (600,) for lists; the originals' means are a (1, 1, 3) array.
        if isinstance(value, str):
            value = parse_yaml(f"[{value.strip('()')}]", where + key)
        match value:
            case [[[_, _, _] as means]]:
                value = means
        value = value if isinstance(value, list | tuple) else [value]
    kind = Config.__annotations__[field]
    try:
        if value is None:
            raise msgspec.ValidationError("it has no value")
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        cause = f"it is {' or '.join(get_args(kind))}" if field == "anchor_grid_rounding" else error
        raise SettingError(f"{where}{key} cannot be {reprlib.repr(value)}: {cause}") from None


def _read_keys(settings: Mapping[Any, Any], where: str) -> dict[str, Any]:
    """The checked values, by field."""
    values = {}
    for key, value in _flatten(settings):
        if key in _FIELDS:
            values[_FIELDS[key]] = _convert(key, value, where)
        elif key not in _PASSED_OVER:
            nearest = difflib.get_close_matches(key.upper(), [*_FIELDS, *_PASSED_OVER], 1, 0)[0]
            raise SettingError(f"{where}unknown key {key}; did you mean {nearest}?")
    return values


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Settings from `KEY=VALUE` texts."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"--set takes KEY=VALUE, such as TRAIN.BATCH_SIZE=64, not {assignment!r}")
        try:
            settings[key.strip()] = parse_yaml(value, f"--set {key}")
        except FrcnnError as error:
            raise SettingError(str(error)) from None
    return settings


def load_config(path: StrPath | None = None, settings: Mapping[str, Any] | None = None) -> Config:
    """The defaults, then the YAML file at `path`, then `settings` such as {"TRAIN.BATCH_SIZE": 64}."""
    if not isinstance(path, str | os.PathLike | None) or not isinstance(settings, Mapping | None):
        raise SettingError("load_config takes a YAML file's path, and a dict of keys as settings=")
    values = _read_keys(read_yaml(path), f"{path}: ") if path else {}
    overrides = _read_keys(settings or {}, "")
    # Both keys give the anchors' sizes, so the file's must not outlive the other.
    if "anchor_scales" in overrides:
        values.pop("anchor_sizes", None)
    values |= overrides
    return Config(**values, given=frozenset(values))


def as_config(config: ConfigLike) -> Config:
    if isinstance(config, Config):
        return config
    if isinstance(config, Mapping):
        return load_config(settings=config)
    if isinstance(config, str | os.PathLike | None):
        return load_config(config)
    raise SettingError(f"config is a Config, a dict of keys or a YAML file's path, not {reprlib.repr(config)}")
