"""A displacement field, and how images, masks, points and boxes follow it."""

from latent_augment.warp.field import Warp

__all__ = ["Warp"]
