"""SAM 2.1, which turns a box into an outline."""

from typing import Any

import cv2
import numpy as np
import torch

from latent_augment.footage.teachers.hub import as_input, inference, load_teacher

TEACHER = "facebook/sam2.1-hiera-tiny"
SIDE = 384  # It was trained on 1024 pixels. Cut around the object, this many serve, in a fifth of the time.
LEAST_QUALITY = 0.8  # its own estimate of an outline's IoU


def load_segmenter() -> Any:
    changes = {
        "prompt_encoder_config.image_size": SIDE,
        "vision_config.backbone_feature_sizes": [[SIDE // stride] * 2 for stride in (4, 8, 16)],
    }
    otherwise = "Going on without its outlines; masks or polygons in --labels can replace them."
    return load_teacher("Sam2Model", TEACHER, 156, otherwise, changes=changes)


@inference()
def segment(teacher: Any, frame: np.ndarray, box: np.ndarray, reach: float) -> np.ndarray | None:
    """The mask of what an xyxy box holds. None if the teacher is unsure.

    It sees the RGB frame as far as `reach` pixels beyond the box.
    """
    points = box.reshape(2, 2)
    low, high = (
        np.clip(end, 0, frame.shape[1::-1]).astype(int) for end in (points.min(0) - reach, points.max(0) + reach)
    )
    if (size := high - low).min() < 2:
        return None
    area, at = np.s_[low[1] : high[1], low[0] : high[0]], torch.tensor((points - low) / size * SIDE).float()
    answer = teacher(
        pixel_values=as_input(frame[area], SIDE, SIDE), multimask_output=False, input_boxes=at.view(1, 1, 4)
    )
    mask = np.zeros(frame.shape[:2], bool)
    mask[area] = cv2.resize(cv2.GaussianBlur(answer.pred_masks[0, 0, 0].float().numpy(), (3, 3), 0), size.tolist()) > 0
    return mask if answer.iou_scores.max() >= LEAST_QUALITY and mask.any() else None
