"""What sets the bundled models apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """The training of one dense head. What is left of a batch after photos and drawn scenes is of other kinds."""

    trunk: str  # the released model that it comes from
    steps: int
    learning_rate: float
    view_sides: tuple[int, ...]  # taken in turn
    photo_share: float
    scene_share: float
    seed: int
    start: str | None = None  # the plan whose finished head this one starts from, in place of the released one

    @property
    def total_steps(self) -> int:
        return self.steps + (PLANS[self.start].total_steps if self.start else 0)


@dataclass(frozen=True)
class Blend:
    """How the dense levels, and last the queries, share the proposals."""

    photo_weights: tuple[float, ...]  # what their scores are multiplied by in an everyday photo
    other_slopes: tuple[float, ...]  # how steeply their scores fall in any other picture
    threshold: float  # about the one that it has on photos, which a confident box in any other picture then gets too
    photo_odds: float  # how far a doubtful picture is taken for a photo; better queries deserve more


@dataclass(frozen=True)
class Model:
    plan: str
    short_side: int
    max_side: int
    pre_nms_top: int
    nms: tuple[tuple[float, float], ...]
    blend: Blend | None = None  # None for a model of the dense head alone


PLANS = {
    "default": Plan("default", 17000, 0.007, (224, 320, 224, 384), 0.34, 0.21, 4),
    "accurate": Plan("accurate", 5000, 0.005, (320, 416, 320, 512), 0.32, 0.19, 5, start="default"),
}

# Sides are rounded to the size multiple. So a short side of 305 becomes 320 px and the long one is a little squeezed,
# which saves time.
MODELS = {
    # Its long side is capped so that an image of any shape has about 50,000 pixels.
    "fast": Model("default", 224, 270, 2000, ((0.62, 1.0), (0.83, 0.25), (0.95, 0.05))),
    "default": Model(
        "default",
        305,
        960,
        3000,
        ((0.57, 1.0), (0.81, 0.46), (0.96, 0.14)),
        Blend((0.35, 0.39, 0.34, 0.16, 0.14, 1), (0.93, 0.78, 0.75, 0.8, 0.72, 0.54), 0.35, 3),
    ),
    "accurate": Model(
        "accurate",
        544,
        1536,
        4000,
        ((0.56, 1.0), (0.82, 0.5), (0.96, 0.2)),
        Blend((0.36, 0.21, 0.18, 0.11, 0.11, 1), (0.9, 0.82, 0.65, 0.8, 0.68, 0.42), 0.46, 10),
    ),
}
