"""A solid object's turn out of the picture's plane. The first two latents are its angles, to the right and downwards.

A turn moves a point by its depth times the sine of the angle, and draws it to the axis by one minus the cosine. Two
frames cannot tell a small turn of a deep object from a large turn of a flat one, so training takes the class to be
about as deep as a ball that fills its box.
"""

import torch
from torch import Tensor

from latent_augment.geometry.devices import constant
from latent_augment.geometry.fields import cell_centres

TURNS = 2  # latents
RADIANS = 0.3  # in one unit of them
FURTHEST = 0.8  # radians: beyond it, a warp has too little to show
RELIEF = 0.175  # object sizes: the spread of such a depth over the box
DOME = 0.45  # object sizes: the depth that training starts from


@constant
def solid(cells: int, context: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """In window sides: a (1, G, G) dome over the object, and the (2, G, G) places on it, which fade to 0 around it."""
    places = cell_centres(cells, device)
    radius = (places * places).sum(0, keepdim=True).sqrt() * (context / 1.25)
    return DOME / context * (-(radius**3)).exp(), places / 2 * (-(radius**6)).exp()


def relief(depth: Tensor, context: float) -> Tensor:
    """(N,): the standard deviation of (N, 1, G, G) depths over the object's box, in object sizes."""
    margin = round(depth.shape[-1] * (1 - 1 / context) / 2)
    return context * depth[..., margin:-margin, margin:-margin].std((1, 2, 3))


def angles_of(step: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A step's (N, 2, 1, 1) angles, and for their size t, sin(t) / t and (cos(t) - 1) / t^2."""
    angles = RADIANS * step[:, :TURNS, None, None].float()
    size = ((angles * angles).sum(1, keepdim=True) + 1e-10).sqrt()
    held = size.clamp(max=FURTHEST)
    return angles * (held / size), held.sin() / held, -2 * ((held / 2).sin() / held) ** 2


def turn_field(depth: Tensor, places: Tensor, step: Tensor) -> Tensor:
    """The (N, 2, G, G) forward field for an (N, 1, G, G) depth."""
    angles, sine, cosine = angles_of(step)
    return angles * (sine * depth + cosine * (angles * places).sum(1, keepdim=True))


def turn_tangents(depth: Tensor, places: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
    """`turn_field` near a step, as (N, TURNS, 2, G, G) fields to mix by the latents, and an (N, 2, G, G) rest."""
    angles, sine, cosine = angles_of(step)
    along, axes = cosine * (angles * places).sum(1, keepdim=True), torch.eye(2, device=depth.device)[..., None, None]
    tangents = axes * (sine * depth + along)[:, None] + (cosine * angles)[:, None] * places[:, None]
    return RADIANS * tangents, -angles * along
