"""Recognise an object from one view, with --weights that were trained on other objects.

DATA has a folder of views for each object, named as in COIL-100 (obj1__355.jpg). Every sixth view is for validation.
"""

import torch
from arms import Arm
from learning import fit_classifier, read_images, small_net
from study import arguments, compare

SIZE = (48, 48)


def main() -> None:
    options = arguments(__doc__, weights=None).parse_args()
    folders = sorted(path for path in options.data.iterdir() if path.is_dir())
    by_angle = [sorted(folder.iterdir(), key=lambda file: int(file.stem.split("__")[1])) for folder in folders]
    objects = torch.stack([read_images(files, "RGB") for files in by_angle])
    validation = torch.arange(objects.shape[1]) % 6 == 0

    def run(arm: Arm) -> tuple[float, float]:
        views = torch.stack([views[torch.randperm(len(views))] for views in objects[:, ~validation]])
        error = fit_classifier(
            small_net(3, SIZE, len(objects), 0.3), arm, views[:, :1], SIZE, options.weights, 400, 3e-3
        )
        return error(objects[:, validation]), error(views[:, 1:])

    compare(run, "one view", options)


if __name__ == "__main__":
    main()
