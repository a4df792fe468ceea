"""What a model file says about itself. The defaults are those of a new model."""

from dataclasses import dataclass, replace
from typing import Literal, Self

MAX_STEPS = 64.0
PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")  # of training, by Lightning's names

Recipe = Literal["warp", "paper"]


@dataclass(frozen=True)
class ModelConfig:
    recipe: Recipe = "warp"
    heads: tuple[str, ...] = ("locator", "motion")  # without a locator, the object is the whole picture
    latents: int = 16
    noise: int = 4  # numbers in Stage III's noise input
    channels: tuple[int, ...] = (8, 24, 32, 32, 64, 8)  # at 1/2, 1/4, 1/8 and 1/16 of the view; summary; layout
    view_size: int = 64  # pixels across the view of an object, a multiple of 32
    field_size: int = 32  # cells across a displacement field, a multiple of a quarter of the view
    context: float = 2.0  # the side of the window that moves, in object sizes
    default_steps: tuple[float, float] = (0.5, 5.0)
    mirrored: bool = True  # whether it learns from mirror images too
    any_heading: bool = False  # whether it learns from objects turned any way, whose turning is then no motion
    locator_channels: tuple[int, ...] = (8, 24, 32)  # at 1/2, 1/4 and 1/8 of its view
    locator_views: tuple[int, int] = (64, 192)  # pixels across its glance and its closer search

    @property
    def has_locator(self) -> bool:
        return "locator" in self.heads

    def with_locator(self, wanted: bool) -> Self:
        heads = ("locator",) * wanted + tuple(head for head in self.heads if head != "locator")
        return replace(self, heads=heads, context=2.0 if wanted and self.recipe == "warp" else 1.25)


RECIPES = {"warp": ModelConfig(), "paper": ModelConfig("paper", latents=1024, channels=(16, 32, 64, 96), context=1.25)}
