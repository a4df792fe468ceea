"""The work of one process: making a pool of variants, and training and testing one probe."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from latent_augment.functional import Augmenter, warp_images
from latent_augment.geometry.devices import CPU, send
from latent_augment.geometry.fields import sample
from latent_augment.transforms.samples.layouts import channels_first, channels_last
from latent_augment.trial.classical import Classical
from latent_augment.trial.examples import Example
from latent_augment.trial.nets import Probe
from latent_augment.trial.tasks import Task, cut_view

CHANCE = 0.8  # that a picture in a batch is one of ours: the transform's `p`
POOL, FEWEST_VARIANTS = 640, 3  # in all, unless a probe has fewer iterations, and of each picture
BATCH = 12
RATES = {False: 5e-3, True: 2e-3}  # by whether the probe is pretrained


class Pool(NamedTuple):
    views: np.ndarray  # (examples, variants, S, S, 3) uint8. The first variant is the picture itself
    targets: np.ndarray  # (examples, variants, ...)


def make_pool(
    examples: Sequence[Example], task: Task, augmenter: Augmenter | None = None, seed: int = 0, iterations: int = 0
) -> Pool:
    """Each picture is augmented whole, with all of its labels, as in a user's pipeline."""
    views, targets, generator = [], [], torch.Generator().manual_seed(seed)
    count = max(FEWEST_VARIANTS, min(POOL, iterations or POOL) // len(examples))
    for example in examples:
        variants = [(example.image, example.marks)]
        if augmenter:
            image = channels_first(example.image, batched=True)
            labels = example.marks.as_labels(example.image.shape[1::-1]) if augmenter.reads_labels else {}
            for warp in (augmenter.warp(image, [own], **labels) for own in augmenter.draw(count, generator)):
                variants.append((channels_last(warp_images(image, warp), example.image), example.marks.moved(warp)))
        views.append([cut_view(image, example.window) for image, _ in variants])
        targets.append([task.target(example, marks) for _, marks in variants])
    return Pool(np.array(views), np.array(targets))


def share_changed(pool: Pool) -> float:
    """Of the pictures, in any of their variants."""
    return float((pool.views != pool.views[:, :1]).any((1, 2, 3, 4)).mean())


@dataclass(frozen=True)
class Learner:
    """What all the probes of a trial share."""

    task: Task
    channels: int
    spins: bool  # whether the objects lie at any angle
    device: torch.device
    pretrained: str | None
    iterations: int = 0

    def errors(self, classical: Classical, pool: Pool, rows: np.ndarray, test: Pool, seed: int) -> np.ndarray:
        """Each test picture's, after learning from those rows of the pool.

        One seed gives the same start, batches and classical draws whatever the pool holds, so that runs are paired.
        """
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []), torch.enable_grad():
            torch.manual_seed(seed)
            net = self.fit(classical, pool, rows).eval().requires_grad_(False)
        views, targets = (send(torch.tensor(part[:, 0]), self.device).split(64) for part in test)
        errors = [self.task.errors(net(self._pixels(own)), true) for own, true in zip(views, targets, strict=True)]
        return torch.cat(errors).cpu().numpy()

    def fit(self, classical: Classical, pool: Pool, rows: np.ndarray) -> Probe:
        net, task = Probe(self.task, self.channels, self.pretrained), self.task
        net.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        views, targets = (send(torch.from_numpy(part[rows]).flatten(0, 1), self.device) for part in pool)
        which, coin, variant = torch.rand(3, self.iterations, BATCH, device=CPU)
        variants = pool.views.shape[1]
        picks = (which * len(rows)).long() * variants + (variant * (variants - 1)).ceil().long() * (coin < CHANCE)
        learning = [weight for weight in net.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(learning, weight_decay=0.05, fused=True)
        for iteration, batch in enumerate(send(picks, self.device)):
            optimizer.param_groups[0]["lr"] = RATES[net.is_pretrained] * (1 - iteration / self.iterations)
            pixels = self._pixels(views[batch])
            distortion = classical.distortion(pixels, task.may_mirror, self.spins and task.may_spin)
            outputs = net(classical.relit(sample(pixels, distortion.sources)))
            optimizer.zero_grad()
            task.loss(outputs, task.follow(targets[batch], distortion)).backward()
            optimizer.step()
        return net

    def seconds_per_iteration(self, classical: Classical, pool: Pool) -> float:
        rows, test = np.arange(len(pool.views)), Pool(*(part[:1] for part in pool))
        for iterations in (2, 10 if self.pretrained else 100):  # The first run warms up.
            start = time.perf_counter()
            dataclasses.replace(self, iterations=iterations).errors(classical, pool, rows, test, 0)
        return (time.perf_counter() - start) / iterations

    def _pixels(self, views: torch.Tensor) -> torch.Tensor:
        return views[..., : self.channels].permute(0, 3, 1, 2) / 255
