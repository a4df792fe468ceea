"""Name a person from one or three photos, with a small net or a pretrained ResNet-18.

DATA has a folder of 10 photos of one size for each person, as the ORL Database of Faces does.
The last two photos of each are for validation. --pretrained needs timm, which downloads resnet18.a1_in1k.
"""

import torch
from arms import Arm
from learning import fit_classifier, read_images, small_net
from study import arguments, compare
from torch import Tensor, nn

SIZE = (56, 48)


class FineTunedResNet(nn.Module):
    """The last stage and a new head learn; the rest stays as ImageNet left it."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        import timm

        self.net = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=classes, in_chans=1).eval()
        self.net.requires_grad_(False)
        for part in (self.net.layer4, self.net.fc):
            part.requires_grad_().train()

    def forward(self, images: Tensor) -> Tensor:
        return self.net((images - 0.45) / 0.225)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pretrained", action="store_true", help="fine-tune ResNet-18")
    options = parser.parse_args()
    folders = sorted(path for path in options.data.iterdir() if path.is_dir())
    people = torch.stack([read_images(sorted(folder.iterdir()), "L") for folder in folders])

    def run(setting: str, arm: Arm, seed: int) -> tuple[float, float]:
        shots = int(setting[0])
        photos = torch.stack([person[:-2][torch.randperm(len(person) - 2)] for person in people])
        if "ResNet" in setting:
            net, steps, rate = FineTunedResNet(len(people)), 50, 3e-3
        else:
            net, steps, rate = small_net(1, SIZE, len(people), 0.3), 400, 3e-3
        error = fit_classifier(net, arm, photos[:, :shots], SIZE, options.weights, steps, rate)
        return error(people[:, -2:]), error(photos[:, shots:])

    net = "ResNet-18" if options.pretrained else "from scratch"
    compare(run, [f"1-shot, {net}", f"3-shot, {net}"], options, trivial=True)


if __name__ == "__main__":
    main()
