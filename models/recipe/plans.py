"""What sets the bundled models apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """One cycle of training. What is left of a batch after photos and drawn scenes is of other kinds."""

    steps: int
    learning_rate: float
    photo_share: float
    scene_share: float
    seed: int

    def rate_at(self, step: int) -> float:
        """Drawn scenes never repeat, so the rate need not fall before the loop's own decay."""
        return self.learning_rate


@dataclass(frozen=True)
class Plan:
    """The training of one dense head."""

    widths: tuple[int, ...]
    view_side: int
    # The ranges of short sides that images are shown at.
    photo_sides: tuple[int, int]
    other_sides: tuple[int, int]
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class Blend:
    """How the dense levels, and last the queries, share the proposals."""

    photo_weights: tuple[float, ...]  # what their scores are multiplied by in an everyday photo
    other_slopes: tuple[float, ...]  # how steeply their scores fall in any other picture
    threshold: float  # about the one that it has on photos, which a confident box in any other picture then gets too
    # In a large input, large objects outgrow the dense head. Its coarsest levels then run again at half the size.
    half_size: bool = False


@dataclass(frozen=True)
class Model:
    plan: str
    short_side: int
    max_side: int
    pre_nms_top: int
    nms: tuple[tuple[float, float], ...]
    blend: Blend | None = None  # None for a model of the dense head alone

    @property
    def size_multiple(self) -> int:
        return 64 if self.blend and self.blend.half_size else 32


PLANS = {
    "default": Plan(
        (32, 64, 64, 96),
        256,
        (200, 380),
        (220, 560),
        (Stage(3000, 0.015, 0.45, 0.55, 1), Stage(12000, 0.012, 0.36, 0.3, 2)),
    ),
    "accurate": Plan((48, 96, 112, 112), 320, (300, 600), (320, 800), (Stage(7000, 0.014, 0.36, 0.3, 1),)),
}

# Sides are rounded to the size multiple. So short sides of 305 and 481 become 320 and 512 px, and long ones are a
# little squeezed, which saves time.
MODELS = {
    # Its long side is capped so that an image of any shape has about 50,000 pixels.
    "fast": Model("default", 224, 270, 2000, ((0.72, 1.0), (0.95, 0.12))),
    "default": Model(
        "default",
        305,
        960,
        3000,
        ((0.66, 1.0), (0.83, 0.42), (0.96, 0.11)),
        Blend((0.8, 0.8, 0.6, 0.4, 1), (1.2, 1.0, 1.25, 0.8, 0.6), 0.37),
    ),
    "accurate": Model(
        "accurate",
        481,
        1536,
        4000,
        ((0.66, 1.0), (0.83, 0.42), (0.96, 0.11)),
        Blend((0.55, 0.55, 0.4, 0.3, 0.3, 1), (1.35, 1.1, 1.25, 0.9, 0.65, 0.5), 0.49, half_size=True),
    ),
}
