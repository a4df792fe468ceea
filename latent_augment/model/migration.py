"""Model files and checkpoints of earlier formats, as today's. The figures here are fixed for good."""

from typing import Any

from torch import Tensor

# Format 2 named the channels of the nets and of the locator. Format 1 had only the wide ones.
_WIDTHS = {"narrow": ([8, 24, 32, 32, 64, 8], [8, 24, 32]), "wide": ([16, 32, 48, 64, 128, 16], [16, 24, 40])}
_UNSTATED = {"noise": 4, "view_size": 64, "field_size": 32, "default_steps": [0.5, 5.0], "locator_views": [64, 192]}
_UNSTATED |= {"mirrored": True, "any_heading": False}
_BEFORE_4 = {"default_skew": 1.0, "rigid": False, "threshold": 0.7, "smallest": 0.0}


def migrate(header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """In place."""
    if header["format_version"] < 3:
        _to_format_3(header, tensors)
    if header["format_version"] < 4:
        header["config"] |= _BEFORE_4
        if "run" in header:  # Footage was read differently, so its fingerprint says nothing now.
            header["run"]["settings"] |= {"footage": None, "keep": [], "rigid": False}


def _to_format_3(header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    old = header["config"]
    channels, locator_channels = _WIDTHS["wide" if header["format_version"] == 1 else old["widths"]]
    warps, locates = old["recipe"] == "warp", old["has_locator"]
    header["config"] = _UNSTATED | {
        "recipe": old["recipe"],
        "heads": ["locator", "motion"] if locates else ["motion"],
        "latents": old["latents"],
        "channels": channels if warps else [16, 32, 64, 96],
        "context": 2.0 if warps and locates else 1.25,
        "locator_channels": locator_channels,
    }
    tensors.pop("stage.operator", None)  # a copy of A, in checkpoints of the paper's Stage III
