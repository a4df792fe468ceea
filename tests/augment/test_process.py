"""DataLoader workers, threads, ranks and GPUs."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import albumentations as A
import pytest
import torch
from torch.utils.data import DataLoader
from transforms.hosts import HOSTS, portrait, portrait_tensor, sample
from transforms.worker_dataset import BothHosts

from latent_augment import LatentLinearAugment
from latent_augment.augment import process
from latent_augment.functional import Augmenter, warp_images
from latent_augment.model import loading


def two_epochs(method, persistent, workers=2):
    """(host, draw) fingerprints. The image is large enough for OpenCV's thread pool, which the parent starts."""
    torch.manual_seed(0)
    transforms = LatentLinearAugment(p=1), A.Compose([LatentLinearAugment(p=1)], seed=0)
    dataset = BothHosts(portrait().repeat(4, 0).repeat(4, 1), *transforms)
    dataset[0]
    options = {"multiprocessing_context": method, "persistent_workers": persistent, "timeout": 120}
    loader = DataLoader(dataset, None, num_workers=workers, **options)
    return list(zip(*(item for _ in range(2) for item in loader), strict=True))


@pytest.mark.parametrize(
    ("method", "persistent", "workers"),
    [("fork", False, 2), ("fork", True, 2), ("spawn", True, 1), ("forkserver", True, 1)],
)
def test_draws_differ_between_workers_and_epochs(method, persistent, workers):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"This system has no {method}.")
    draws = two_epochs(method, persistent, workers)
    assert [len(set(host)) for host in draws] == [8, 8]
    if method == "fork":
        assert two_epochs(method, persistent) == draws


@pytest.mark.parametrize("host", HOSTS)
def test_ranks_with_one_seed_draw_differently(host, monkeypatch):
    first = HOSTS[host](sample(), p=1)
    monkeypatch.setenv("RANK", "1")
    assert not torch.equal(HOSTS[host](sample(), p=1).points, first.points)


def test_a_spawned_worker_learns_its_rank_from_the_pickle(monkeypatch):
    with monkeypatch.context() as parent:
        parent.setattr(torch.distributed, "is_initialized", lambda: True)
        parent.setattr(torch.distributed, "get_rank", lambda: 3)
        expected, pickled = Augmenter(p=1).draw_from([5]), pickle.dumps(Augmenter(p=1))
    monkeypatch.setattr(process, "get_worker_info", lambda: SimpleNamespace(id=0))
    assert pickle.loads(pickled).draw_from([5]) == expected != Augmenter(p=1).draw_from([5])


def test_threads_share_one_transform():
    augmenter, images = Augmenter(), portrait_tensor()[None]

    def run(seed):
        return warp_images(images, augmenter.warp(images, [seed]))

    with ThreadPoolExecutor(4) as pool:
        assert torch.equal(torch.cat(list(pool.map(run, range(16)))), torch.cat(list(map(run, range(16)))))


def test_loading_disturbs_nothing_and_pickles_hold_no_weights(monkeypatch):
    monkeypatch.setattr(loading, "_loaded", {})
    transform, threads, results = LatentLinearAugment(p=1), torch.get_num_threads(), []
    assert not loading._loaded
    for _ in range(2):
        torch.manual_seed(0)
        results.append((transform(portrait()).tobytes(), torch.rand(1).item()))
    assert results[0] == results[1] and torch.get_num_threads() == threads
    assert len(pickle.dumps(transform)) < 20_000


@pytest.mark.parametrize(
    ("named", "local_rank", "current", "parents", "expected"),
    [
        ("cuda", "", 0, None, 0),
        ("cuda", "2", 0, None, 2),
        ("cuda", "2", 3, None, 3),
        ("cuda", "", 0, 1, 1),
        ("cuda:1", "2", 0, None, 1),
    ],
)
def test_the_choice_of_gpu(monkeypatch, named, local_rank, current, parents, expected):
    monkeypatch.setenv("LOCAL_RANK", local_rank)
    monkeypatch.setattr(process, "get_worker_info", SimpleNamespace)
    for name, result in {"init": None, "device_count": 4, "current_device": current}.items():
        monkeypatch.setattr(torch.cuda, name, lambda result=result: result)
    assert process.choose_device(named, process.CPU, process.Parent(0, parents)) == torch.device("cuda", expected)
    assert process.choose_device(named, torch.device("cuda:3"), process.Parent()) == torch.device("cuda:3")


def test_only_a_named_gpu_starts_cuda_and_a_forked_worker_hears_both_fixes(monkeypatch):
    def forked():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")

    monkeypatch.setattr(process, "get_worker_info", lambda: SimpleNamespace(id=0))
    for name in ("init", "is_available", "current_device", "device_count"):
        monkeypatch.setattr(torch.cuda, name, forked)
    assert LatentLinearAugment(p=1)(portrait()).shape == portrait().shape
    with pytest.raises(RuntimeError, match=r"spawn.*AugmentedLoader"):
        LatentLinearAugment(p=1, device="cuda")(portrait())
