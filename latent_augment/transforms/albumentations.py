"""The transform for albumentations 2.0.8 and for AlbumentationsX, which share an import name."""

from typing import Any

import albumentations as A
import numpy as np
import torch
from albumentations.core.type_definitions import Targets
from torch import Tensor

from latent_augment import functional
from latent_augment.functional import Redraw, Warp
from latent_augment.transforms import checks, layouts, process
from latent_augment.transforms.adapter import Adapter
from latent_augment.transforms.draw import SEED_BITS

_IS_ALBUMENTATIONS_X = hasattr(A.DualTransform, "sample_parameters")
_LEADING_AXES = {"image": 0, "images": 1, "volume": 1, "volumes": 2}

# A warp as it is while a call lasts, or as the plain lists that a replay record holds.
_RecordedWarp = Warp | Redraw | dict[str, list[Any]]


class LatentLinearAugment(Adapter, A.DualTransform):
    """Moves the objects in an image as they move in video. The arguments are those of `functional.Augmenter`.

    All targets follow one warp, which `image` decides, or else the middle frame of `images`.
    """

    _targets = tuple(target for target in Targets if target.name != "USER_DATA")

    def _init_host(self) -> None:
        A.DualTransform.__init__(self, p=self.p)

    if _IS_ALBUMENTATIONS_X:

        def sample_parameters(self, params: dict[str, Any], data: dict[str, Any], targets: Any, sampling: Any) -> Any:
            from albumentations.core.transform_params import SampledParams

            return SampledParams(params=self._sample(data, sampling.py_random.getrandbits(SEED_BITS), stream=0))

    else:
        # 2.0.8 repeats its random stream in every DataLoader worker and epoch, so the worker's seed is mixed in.

        def should_apply(self, force_apply: bool = False) -> bool:
            entropy = [self.py_random.getrandbits(SEED_BITS)]
            return self.augmenter.draw_from(entropy, stream=process.worker_seed(), force=force_apply) != [None]

        def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
            return self._sample(data, self.py_random.getrandbits(SEED_BITS), stream=process.worker_seed())

    def _sample(self, data: dict[str, Any], entropy: int, stream: int) -> dict[str, Any]:
        frames = self._frames(data)
        size = tuple(frames.shape[-2:])
        boxes = None
        if self.region == "boxes" and data.get("bboxes") is not None:
            boxes = self._pixel_boxes(data["bboxes"], size).float()
        draw = self.augmenter.draw_from([entropy], stream=stream, force=True)
        warp = self.augmenter.warp(frames, draw, boxes)
        # A replay repeats the geometry, on whatever it is given, as it does for the built-in transforms.
        if self.deterministic and isinstance(warp, Warp):
            return {
                "draw": draw,
                "size": size,
                "warp": {"windows": warp.windows.tolist(), "fields": warp.fields.tolist()},
            }
        return {"draw": draw, "size": size, "warp": warp}

    def _frames(self, data: dict[str, Any]) -> Tensor:
        """The sample's main picture or clip, with a batch axis."""
        for target, leading in _LEADING_AXES.items():
            for name in (target, *(name for name, alias in self._additional_targets.items() if alias == target)):
                if data.get(name) is not None:
                    frames = layouts.channels_first(data[name], leading, batched=True)
                    return frames.flatten(1, 2) if leading == 2 else frames
        raise TypeError(f"The sample holds no image, only: {', '.join(data)}. Pass image=... or images=....")

    def _pixel_boxes(self, bboxes: np.ndarray, size: tuple[int, ...]) -> Tensor:
        """(1, N, 4) float64 boxes in pixels, from albumentations' shares of the width and height."""
        if not isinstance(bboxes, np.ndarray) or (self.get_processor("bboxes") is None and (bboxes[..., :4] > 2).any()):
            raise TypeError("Nothing says which format the bboxes have. Give Compose bbox_params=A.BboxParams(...).")
        return torch.from_numpy(np.atleast_2d(bboxes)[:, :4].reshape(1, -1, 4) * np.array(size[::-1] * 2, np.float64))

    def apply(self, img: np.ndarray, *args: Any, **params: Any) -> np.ndarray:
        return _resample(functional.warp_images, img, 0, params)

    def apply_to_images(self, images: np.ndarray, *args: Any, **params: Any) -> np.ndarray:
        return _resample(functional.warp_images, images, 1, params)

    def apply_to_mask(self, mask: np.ndarray, *args: Any, **params: Any) -> np.ndarray:
        return _resample(functional.warp_masks, mask, 0, params)

    def apply_to_masks(self, masks: np.ndarray, *args: Any, **params: Any) -> np.ndarray:
        return _resample(functional.warp_masks, masks, 1, params) if len(masks) else masks

    def apply_to_bboxes(self, bboxes: np.ndarray, *args: Any, **params: Any) -> np.ndarray:
        if not len(bboxes):
            return bboxes
        size = tuple(params["size"])
        boxes = self._pixel_boxes(bboxes, size)
        moved = functional.warp_boxes(boxes, _restore(params["warp"]))
        output = bboxes.copy()
        output[:, :4] = np.where((moved != boxes)[0].numpy(), moved[0].numpy() / (size[::-1] * 2), bboxes[:, :4])
        return output

    def apply_to_keypoints(self, keypoints: np.ndarray, *args: Any, **params: Any) -> np.ndarray:
        if not len(keypoints):
            return keypoints
        if not isinstance(keypoints, np.ndarray):
            raise TypeError("Nothing says which format the keypoints have. Give Compose keypoint_params=....")
        output = keypoints.copy()
        points = layouts.from_array(keypoints[None, :, :2])
        output[:, :2] = functional.warp_points(points, _restore(params["warp"]))[0].numpy()
        return output


def _resample(follow: functional.Follow, array: np.ndarray, leading: int, params: dict[str, Any]) -> np.ndarray:
    values = layouts.channels_first(array, leading, batched=True)
    checks.check_same_size("an image or mask", values.shape[-2:], params["size"])
    return layouts.channels_last(follow(values, _restore(params["warp"])), array)


def _restore(warp: _RecordedWarp) -> Warp | Redraw:
    if not isinstance(warp, dict):
        return warp
    windows, fields = (torch.from_numpy(np.array(warp[name], np.float32)) for name in ("windows", "fields"))
    return Warp(windows.reshape(1, -1, 3), fields if fields.numel() else fields.reshape(1, 0, 2, 2, 2))
