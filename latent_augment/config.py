"""What a model file says about itself. The defaults are those of a new model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Self

MAX_STEPS = 64.0
PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")  # of training, by Lightning's names

HEADS = ("locator", "outline", "motion")

Recipe = Literal["warp", "paper"]


@dataclass(frozen=True)
class ModelConfig:
    recipe: Recipe = "warp"
    heads: tuple[str, ...] = ("locator", "motion")  # of HEADS. Without a locator, the object is the whole picture
    latents: int = 16
    noise: int = 4  # numbers in Stage III's noise input
    channels: tuple[int, ...] = (8, 24, 32, 32, 64, 8)  # at 1/2, 1/4, 1/8 and 1/16 of the view; summary; layout
    view_size: int = 64  # pixels across the view of an object, a multiple of 32
    field_size: int = 32  # cells across a displacement field, a multiple of a quarter of the view
    context: float = 2.0  # the side of the window that moves, in object sizes
    default_steps: tuple[float, float] = (0.5, 5.0)
    default_skew: float = 1.0  # the power of the uniform number that places a draw in that range
    rigid: bool = False  # whether the first two latents are the angles of a turn in depth
    mirrored: bool = True  # whether it learns from mirror images too
    any_heading: bool = False  # whether it learns from objects turned any way, whose turning is then no motion
    locator_channels: tuple[int, ...] = (16, 32, 40)  # at 1/2, 1/4 and 1/8 of its view
    locator_views: tuple[int, int] = (64, 192)  # pixels across its glance and its closer search
    threshold: float = 0.7  # the locator's score from which a picture's best candidate is an object
    smallest: float = 0.0  # the least share of a picture's longer side that an object is taken to span
    outline_bias: float = 0.6  # added to the outline's logits when scenery is replaced, to keep more
    outline_reach: float = 1.5  # windows across the wide view: 1 for an object that its box holds whole
    outline_channels: tuple[int, ...] = (16, 24, 32, 64)  # at 1/2, 1/4, 1/8 and, if given, 1/16 of the view

    @property
    def has_locator(self) -> bool:
        return "locator" in self.heads

    @property
    def search_views(self) -> tuple[int, int]:
        """Pixels across the closer search of a small picture, and of any other."""
        return self.locator_views[1] // 24 * 16, self.locator_views[1]

    @property
    def wide_view_size(self) -> int:
        """Pixels across the view in which an individual is outlined for new scenery."""
        return 3 * self.view_size // 2

    def windows_across(self, pixels: int) -> float:
        """How much the outliner's view of that size shows."""
        return 1.0 if pixels == self.view_size else self.outline_reach

    def with_heads(self, heads: Collection[str]) -> Self:
        context = 2.0 if "locator" in heads and self.recipe == "warp" else 1.25
        return replace(self, heads=tuple(head for head in HEADS if head in heads), context=context)


RECIPES = {
    "warp": ModelConfig(),
    "paper": ModelConfig("paper", latents=1024, channels=(16, 32, 64, 96), context=1.25),
}
