"""Small square views of the windows in pictures: all that the nets ever see of them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.fast import samples
from latent_augment.fast.arrays import Array, as_array, as_tensor, on_host
from latent_augment.geometry.devices import CPU, constant, copying, send


def point_samples(images: Tensor, owners: Array, windows: Array, size: int) -> Array:
    """Four pixels under each cell of a regular grid in each window: (N, 4, size, size) float32, where the windows are.

    `images` is (B, C, H, W), and window n lies in picture `owners[n]`, whose edge repeats. In colour, a cell's quarters
    take channels 0, 1, 1 and 2, so their mean is the brightness in RGB and BGR alike, for a third of the reads.
    """
    images = images.detach() if images.requires_grad else images
    if images.is_cpu and images.dtype != torch.bfloat16:  # which NumPy lacks
        rows, squares = (owners, windows) if on_host(windows) else (owners.cpu(), windows.cpu())
        picked = samples.point_samples(images, rows.tolist(), squares.tolist(), size)
        return picked if on_host(windows) else send(as_tensor(picked), windows.device)
    places, last, channels = _lattice(size, images.shape[1:], images.device)
    owners, at = (send(as_tensor(part), images.device) for part in (owners, windows))
    at = torch.addcmul(at[:, :2, None, None], at[:, 2:, None, None], places).clamp(min=0).minimum(last).long()
    index = owners.view(-1, 1, 1, 1, 1), channels, at[:, 1, :, None, :, None], at[:, :1, :, None]
    views = copying(lambda pixels: pixels[index], images).flatten(1, 2).float()
    views = views.nan_to_num(0, 0, 0) if images.is_floating_point() else views
    return as_array(send(views, as_tensor(windows).device))


@constant
def _lattice(size: int, shape: torch.Size, device: torch.device) -> list[Tensor]:
    """`samples.lattice` on a device, with the channel of each quarter."""
    places, last, channels = samples.lattice(size, shape)
    channels = channels[:, None, None, None] + channels[:, None, None]
    return [send(as_tensor(part), device) for part in (places, last, channels)]


def standardise(views: Tensor) -> Tensor:
    """Zero mean and unit variance in each plane of each view, so that the value range does not matter."""
    return F.instance_norm(views, eps=1e-20)


def to_views(points: Tensor) -> Tensor:
    """Point samples -> standardised grey views."""
    return standardise(_mixed(points, ((1, 1, 1, 1),)))


def to_colour_views(points: Tensor) -> Tensor:
    """Point samples -> views with three channels that are each standardised."""
    return standardise(_mixed(points, ((1, 0, 0, 0), (0, 1, 1, 0), (0, 0, 0, 1))))


def _mixed(points: Tensor, shares: tuple) -> Tensor:
    return (_matrix(shares, points.device) @ points.flatten(2)).unflatten(2, points.shape[2:])


@constant
def _matrix(rows: tuple, device: torch.device) -> Tensor:
    return send(torch.tensor(rows, dtype=torch.float32, device=CPU), device)


def full_range(views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(..., C, H, W) views stretched to run from 0 to 1, with the low and the span that restore them."""
    low = views.amin((-3, -2, -1), keepdim=True)
    span = views.amax((-3, -2, -1), keepdim=True) - low
    return (views - low) / span.clamp(min=1e-12), low, span
