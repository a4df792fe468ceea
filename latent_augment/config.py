"""What a model file says about its architecture, and the constants that every part agrees on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

DEFAULT_STEPS = (0.5, 5.0)
MAX_STEPS = 64.0

# One step displaces the object by this much (RMS, as a share of its size).
STEP_DISPLACEMENT = 0.024

VIEW_SIZE = 64  # pixels across the view of an object that the nets see
FIELD_SIZE = 32  # cells across a displacement field
GENERATOR_NOISE = 4  # numbers in Stage III's noise input

Recipe = Literal["warp", "paper"]
LATENTS: dict[Recipe, int] = {"warp": 16, "paper": 1024}


class Widths(NamedTuple):
    """Channels in the layers of the locator, and of the default recipe's encoder and generator."""

    stem: int  # 32 x 32
    fine: int  # 16 x 16
    coarse: int  # 8 x 8
    top: int  # 4 x 4
    summary: int  # of the whole view
    layout: int  # 8 x 8, drawn from the summary
    locator: int  # 8 x 8


WIDTHS = {"narrow": Widths(8, 24, 32, 32, 64, 8, 32), "wide": Widths(16, 32, 48, 64, 128, 16, 40)}


@dataclass(frozen=True)
class ModelConfig:
    recipe: Recipe = "warp"
    latents: int = LATENTS["warp"]
    has_locator: bool = True  # without one, the object is the whole picture
    widths: str = "narrow"  # a key of WIDTHS

    @property
    def context(self) -> float:
        """The side of the window that moves, in object sizes."""
        return 2.0 if self.has_locator and self.recipe == "warp" else 1.25
