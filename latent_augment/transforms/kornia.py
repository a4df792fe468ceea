"""The transform for kornia's `AugmentationSequential`."""

from dataclasses import replace
from typing import Any

import torch
from kornia.augmentation import GeometricAugmentationBase2D
from kornia.geometry.boxes import Boxes
from kornia.geometry.keypoints import Keypoints
from torch import Tensor

from latent_augment import functional
from latent_augment.augment.augmenter import Device, Folder, Motions, Steps
from latent_augment.augment.scenery import Scenery
from latent_augment.functional import Redraw, Warp
from latent_augment.geometry.coordinates import refuse_shares
from latent_augment.geometry.devices import CPU
from latent_augment.model.loading import Weights
from latent_augment.transforms.adapter import Adapter

Params = dict[str, Tensor]


class LatentLinearAugment(Adapter, GeometricAugmentationBase2D):
    """Moves the objects in a batch as they move in video. Most arguments are those of `functional.Augmenter`.

    Masks, boxes and keypoints follow, and gradients reach the input image. The warp has no matrix: this step adds the
    identity to `transform_matrix`, and refuses `inverse`.

    Args:
        same_on_batch: Give all images one coin and one draw. Each image's own objects then make the same motion.
        keepdim: Return the input's shape, not (B, C, H, W).
    """

    device: Any = CPU  # kornia's own attribute. Ours is `augmenter.device`.
    ONNX_EXPORTABLE = False

    def __init__(
        self,
        p: float = 0.5,
        steps: Steps = None,
        weights: Weights = "faces",
        device: Device = None,
        motions: Motions = None,
        region: str = "auto",
        same_on_batch: bool = False,
        keepdim: bool = False,
        scenery: float = 0.0,
        backgrounds: Folder = None,
    ) -> None:
        if region in ("boxes", "mask"):
            raise ValueError(
                f'kornia moves the image before it shows the labels, so region="{region}" cannot work here. '
                "Use latent_augment.AugmentedLoader or latent_augment.functional."
            )
        Adapter.__init__(self, p, steps, weights, device, motions, region, scenery, backgrounds)
        GeometricAugmentationBase2D.__init__(self, p=p, same_on_batch=same_on_batch, keepdim=keepdim)

    def forward_parameters(self, batch_shape: tuple[int, ...]) -> Params:
        """The draw, kept on the host so that reading it never waits for a GPU."""
        draw = self.augmenter.draw() * batch_shape[0] if self.same_on_batch else self.augmenter.draw(batch_shape[0])
        seeds = torch.tensor([-1 if seed is None else seed for seed in draw], dtype=torch.int64, device=CPU)
        shape = torch.tensor(batch_shape, device=CPU)
        return {"seeds": seeds.clamp(min=0), "batch_prob": (seeds >= 0).float(), "forward_input_shape": shape}

    @torch.compiler.disable
    def forward(self, input: Tensor, params: Params | None = None, **kwargs: Any) -> Tensor:
        images = self.transform_tensor(input)
        params = self.forward_parameters(images.shape) if params is None else params
        # The warp goes into the caller's own dictionary, which is what labels and replays are given later.
        is_recorded = "warp_fields" in params and not params["warp_redraws"]  # An overlay is no tensor.
        warp = self._replayed(params) if is_recorded else self._new_warp(images, params)
        if isinstance(scenery := warp.scenery, Scenery):
            facts = torch.tensor([scenery.rows, scenery.seeds, [scenery.channels] * len(scenery.rows)], device=CPU)
            params.update(scenery_facts=facts, scenery_mattes=scenery.mattes)
        params.update(warp_size=torch.tensor(warp.size), warp_redraws=torch.tensor(isinstance(warp, Redraw)))
        params.update(warp_windows=warp.windows, warp_fields=warp.fields)
        self._commit_state(params=params, transform_matrix=self.identity_matrix(images))
        return self.transform_output_tensor(functional.warp_images(images, warp), input.shape)

    def _new_warp(self, images: Tensor, params: Params) -> Warp:
        frames = _clip_length(params)
        seeds, selected = params["seeds"][::frames].tolist(), (params["batch_prob"][::frames] > 0.5).tolist()
        draw = [seed if chosen else None for seed, chosen in zip(seeds, selected, strict=True)]
        if frames == 1:
            return self.augmenter.warp(images, draw)
        return self.augmenter.warp(images.unflatten(0, (-1, frames)), draw).by_frame()

    def _replayed(self, params: Params) -> Warp:
        if "scenery_facts" not in params:
            return _recorded_warp(params)
        rows, seeds, channels = map(tuple, params["scenery_facts"].tolist())
        scenery = Scenery(rows, seeds, params["scenery_mattes"], channels[0], self.augmenter.backdrops)
        return replace(_recorded_warp(params), scenery=scenery)

    def _for_labels(self, params: Params) -> Warp:
        if self.scenery:
            raise ValueError(
                "kornia changes the image before it shows the labels, so new scenery might cover what they mark. "
                "Use latent_augment.AugmentedLoader, or set scenery=0."
            )
        return _recorded_warp(params)

    def compute_transformation(self, input: Tensor, params: Params, flags: dict[str, Any]) -> Tensor:
        return self.identity_matrix(input)

    def apply_transform_mask(self, input: Tensor, params: Params, flags: dict, transform: Any = None) -> Tensor:
        return functional.warp_masks(input, self._for_labels(params))

    def apply_transform_box(self, input: Boxes, params: Params, flags: dict[str, Any], transform: Any = None) -> Boxes:
        to_edges = 0.5 if input._inclusive or input._index_frame else 0.0
        corners = _batched(input.data, 4)
        refuse_shares(corners, self._for_labels(params), "boxes")  # before half a pixel is added
        corners = corners + to_edges
        return _shifted(input, functional.warp_quadrilaterals(corners, self._for_labels(params)) - corners)

    def apply_transform_keypoint(self, input: Keypoints, params: Params, flags: dict, transform: Any = None) -> Any:
        points, origin = _batched(input.data, 3), 0.0 if input._edge_frame else 0.5
        return _shifted(input, functional.warp_points(points, self._for_labels(params), origin=origin) - points)

    def compute_inverse_transformation(self, transform: Tensor) -> Tensor:
        """Every way to invert this step comes through here."""
        raise NotImplementedError("LatentLinearAugment has no inverse. Keep it out of a pipeline that you invert.")


def _clip_length(params: Params) -> int:
    """How many frames in a row share a draw because `VideoSequential` made them from one clip."""
    if "video_batch_size" not in params or not params["seeds"].numel():
        return 1
    seeds = params["seeds"].reshape(int(params["video_batch_size"].flatten()[0]), -1)
    return seeds.shape[1] if (seeds == seeds[:, :1]).all() else 1


def _recorded_warp(params: Params) -> Warp:
    if "warp_fields" not in params:
        raise ValueError("The warp depends on the image: run the image through with these params first.")
    selected, size = (params["batch_prob"] > 0.5).nonzero().flatten().tolist(), params["warp_size"].tolist()
    kind = Redraw if params["warp_redraws"] else Warp
    return kind(params["warp_windows"], params["warp_fields"], tuple(selected), tuple(size))


def _batched(coordinates: Tensor, ndim: int) -> Tensor:
    """With a batch axis, and precise enough for half a pixel."""
    coordinates = coordinates.to(torch.promote_types(coordinates.dtype, torch.float32))
    return coordinates if coordinates.ndim == ndim else coordinates[None]


def _shifted(labels: Any, shifts: Tensor) -> Any:
    moved = labels.clone()
    moved.data.add_(shifts.nan_to_num(0.0).view_as(moved.data))
    return moved
