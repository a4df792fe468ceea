"""The transform for albumentations 2.0.8 and for AlbumentationsX, which share an import name."""

from dataclasses import replace
from typing import Any

import albumentations as A
import numpy as np
import torch
from albumentations.core.type_definitions import Targets
from torch import Tensor

from latent_augment import functional
from latent_augment.augment import process
from latent_augment.augment.draw import SEED_BITS
from latent_augment.augment.scenery import FURTHER_IMAGE
from latent_augment.functional import Warp
from latent_augment.geometry.warp import Follow
from latent_augment.transforms.adapter import Adapter
from latent_augment.transforms.records import from_record, to_record
from latent_augment.transforms.samples import layouts
from latent_augment.transforms.samples.containers import leaves
from latent_augment.transforms.samples.strays import Frame, refuse_strays

_IS_ALBUMENTATIONS_X = hasattr(A.DualTransform, "sample_parameters")
_LEADING_AXES = {"image": 0, "images": 1, "volume": 1, "volumes": 2}
_MASK_AXES = {"mask": 0, "masks": 1, "mask3d": 1, "masks3d": 2}
_OWN_KEYS = ("applied_transforms", "cropping_bbox")
_NAME_IT = (
    "Pass it as mask, masks, bboxes or keypoints, with Compose's bbox_params or keypoint_params, or name its kind "
    "in Compose's additional_targets."
)


class LatentLinearAugment(Adapter, A.DualTransform):
    """Moves the objects in an image as they move in video. The arguments are those of `functional.Augmenter`.

    All targets follow one warp, which `image` decides, or else `images` as a clip.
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
        if others := {key: value for key, value in data.items() if not self._is_known(key)}:
            refuse_strays(dict(leaves(others)), Frame((), size), _NAME_IT)
        labels = self._labels(data, size) if self.augmenter.reads_labels else {}
        draw = self.augmenter.draw_from([entropy], stream=stream, force=True)
        warp: Any = self.augmenter.warp(frames, draw, **labels)
        # A replay repeats the geometry, on whatever it is given, as it does for the built-in transforms.
        if self.deterministic and warp.overlay is None:
            warp = to_record(warp)
        return {"draw": draw, "size": size, "warp": warp}

    def _labels(self, data: dict[str, Any], size: tuple[int, ...]) -> dict[str, list[Tensor]]:
        """What `Augmenter.warp` takes. Boxes and points count in every frame of a clip."""
        targets = [(self._additional_targets.get(key, key), value) for key, value in data.items() if value is not None]
        if self.scenery and [kind for kind, _ in targets if kind in _LEADING_AXES] not in (["image"], ["images"]):
            raise ValueError(FURTHER_IMAGE if "volume" not in data else "scenery cannot serve a volume. Set scenery=0.")
        labels: dict[str, list[Tensor]] = {"boxes": [], "masks": [], "points": []}
        for kind, value in sorted(targets, key=lambda target: target[1] is not data.get("bboxes")):
            if kind == "bboxes":
                labels["boxes"].append(self._pixel_boxes(value, size).float())
            elif kind == "keypoints" and isinstance(value, np.ndarray) and len(value):
                labels["points"].append(layouts.from_array(value[None, None, :, :2]))
            elif kind in _MASK_AXES:
                planes = value if len(value) else np.zeros((0, *size))
                masks = layouts.channels_first(planes, _MASK_AXES[kind], batched=True)
                labels["masks"].append(masks if kind == "masks" else masks[:, None])
        return labels

    def _is_known(self, key: str) -> bool:
        """Whether the key is a target, or albumentations' own, such as the pictures that `Mosaic` adds."""
        is_target = key in self._key2func and key != "user_data"
        return is_target or key in (*_OWN_KEYS, self.save_key) or key.endswith("_metadata")

    def _frames(self, data: dict[str, Any]) -> Tensor:
        """The sample's main picture or clip, with a batch axis. A volume's slices are no clip: the middle decides."""
        for target, leading in _LEADING_AXES.items():
            for name in (target, *(name for name, alias in self._additional_targets.items() if alias == target)):
                if data.get(name) is not None:
                    frames = layouts.channels_first(data[name], leading, batched=True)
                    if target.startswith("volume"):
                        return (slices := frames.flatten(1, leading))[:, slices.shape[1] // 2]
                    return frames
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

    # AlbumentationsX's `frame_binding` says which frame each row belongs to, to a class that asks for it.
    _runtime_generated_params = frozenset({"frame_ids", "frame_id_column"})

    def apply_to_masks(self, masks: np.ndarray, *args: Any, frame_ids: Any = None, **params: Any) -> np.ndarray:
        return _resample(functional.warp_masks, masks, 1, params, frame_ids) if len(masks) else masks

    def apply_to_bboxes(self, bboxes: np.ndarray, *args: Any, frame_id_column: Any = None, **params: Any) -> np.ndarray:
        if not len(bboxes):
            return bboxes
        size = tuple(params["size"])
        boxes = self._pixel_boxes(bboxes, size)[0]
        frames = None if frame_id_column is None else bboxes[:, frame_id_column]
        moved = _move_rows(functional.warp_boxes, boxes, params, frames)
        output = bboxes.copy()
        output[:, :4] = np.where((moved != boxes).numpy(), moved.numpy() / (size[::-1] * 2), bboxes[:, :4])
        return output

    def apply_to_keypoints(self, keypoints: Any, *args: Any, frame_id_column: Any = None, **params: Any) -> np.ndarray:
        if not len(keypoints):
            return keypoints
        if not isinstance(keypoints, np.ndarray):
            raise TypeError("Nothing says which format the keypoints have. Give Compose keypoint_params=....")
        output, frames = keypoints.copy(), None if frame_id_column is None else keypoints[:, frame_id_column]

        def moved(points: np.ndarray) -> np.ndarray:
            return _move_rows(functional.warp_points, layouts.from_array(points), params, frames).numpy()

        output[:, :2] = moved(keypoints[:, :2])
        processor = self.get_processor("keypoints")
        if processor and {"a", "s"} & set(getattr(processor.params, "coord_format", None) or processor.params.format):
            # A pixel's step along the angle and across it. Angles count anticlockwise as seen, so with y upwards.
            cos, sin = np.cos(keypoints[:, 3]), np.sin(keypoints[:, 3])
            steps, points = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1), keypoints[:, None, :2]
            (x, y), (u, v) = (moved(points + steps) - moved(points - steps)).transpose(1, 2, 0) / 2
            turned = np.c_[np.arctan2(-y, x) % (2 * np.pi), keypoints[:, 4] * np.sqrt(np.abs(x * v - y * u))]
            changed = (output[:, :2] != keypoints[:, :2]).any(1, keepdims=True) & np.isfinite(turned)
            output[:, 3:5] = np.where(changed, turned, keypoints[:, 3:5])
        return output


def _resample(follow: Follow, array: np.ndarray, leading: int, params: dict, frames: Any = None) -> np.ndarray:
    values, warp = layouts.channels_first(array, leading, batched=True), _restore(params)
    fits = warp.windows.ndim == 3 or (leading and frames is None)
    return layouts.channels_last(follow(values, warp) if fits else _move_rows(follow, values[0], params, frames), array)


def _move_rows(follow: Follow, rows: Tensor, params: dict[str, Any], frames: Any) -> Tensor:
    """Move each row by the warp of its frame, or all of them by that of the picture or the whole clip."""
    warp = _restore(params)
    if frames is None or warp.windows.ndim == 3:
        return follow(rows[None, None], warp)[0, 0]  # The second axis keeps rows from being taken for frames.
    fields = warp.fields.expand(len(rows), -1, -1, -1, -1)
    return follow(rows, replace(warp, windows=warp.windows[0, np.asarray(frames, int)], fields=fields))


def _restore(params: dict[str, Any]) -> Warp:
    """The warp as it is while a call lasts, or from the plain lists that a replay record holds."""
    return from_record(warp, tuple(params["size"])) if isinstance(warp := params["warp"], dict) else warp
