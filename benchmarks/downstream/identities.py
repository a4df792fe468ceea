"""Name a person from one or three photos, with a small net or a pretrained ResNet-18.

DATA has a folder of 10 photos of one size for each person, as the ORL Database of Faces does.
The last two photos of each are for validation. --pretrained needs timm, which downloads resnet18.a1_in1k.
"""

from functools import partial

import torch
from arms import Arm
from learning import cells_after_four_halvings, fit_classifier, read_images, small_net
from study import arguments, compare
from torch import Tensor, nn

SIZE = (56, 48)


class FineTunedResNet(nn.Module):
    """The third stage and a new head learn. The fourth, with 2 x 2 cells at this size, raises the validation error."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        import timm

        self.net = timm.create_model(
            "resnet18.a1_in1k", pretrained=True, in_chans=1, features_only=True, out_indices=[3]
        )
        self.net.eval().requires_grad_(False).layer3.train().requires_grad_()
        features = 256 * cells_after_four_halvings(SIZE)
        self.head = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(features), nn.Dropout(0.3), nn.Linear(features, classes))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.net((images - 0.45) / 0.225)[0])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pretrained", action="store_true", help="fine-tune ResNet-18")
    options = parser.parse_args()
    folders = sorted(path for path in options.data.iterdir() if path.is_dir())
    people = torch.stack([read_images(sorted(folder.iterdir()), "L") for folder in folders])

    def run(shots: int, arm: Arm) -> tuple[float, float]:
        photos = torch.stack([person[:-2][torch.randperm(len(person) - 2)] for person in people])
        if options.pretrained:
            net, steps, rate = FineTunedResNet(len(people)), 100, 1e-3
        else:
            net, steps, rate = small_net(1, SIZE, len(people), 0.3), 400, 3e-3
        error = fit_classifier(net, arm, photos[:, :shots], SIZE, options.weights, steps, rate)
        return error(people[:, -2:]), error(photos[:, shots:])

    for shots in (1, 3):
        compare(partial(run, shots), f"{shots}-shot, {'ResNet-18' if options.pretrained else 'from scratch'}", options)


if __name__ == "__main__":
    main()
