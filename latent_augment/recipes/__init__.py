"""The two ways to render a latent step: as a warp of the user's pixels, or as new pixels, as the paper does."""

from latent_augment.config import ModelConfig
from latent_augment.model import Model
from latent_augment.recipes.paper import PaperModel
from latent_augment.recipes.warp import WarpModel


def build_model(config: ModelConfig) -> Model:
    """An untrained model."""
    return {"warp": WarpModel, "paper": PaperModel}[config.recipe](config)
