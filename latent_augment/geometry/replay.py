"""Functions of many small GPU operations, which Python is too slow to launch, replayed as CUDA graphs."""

import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from latent_augment.geometry.devices import constants_in_use

CAPTURED_AT = 3  # calls with the same shapes
MOST_GRAPHS, MOST_COUNTED = 16, 256  # sets of shapes
MOST_BYTES = 2**29  # of the copies that the graphs keep of their arguments


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Any
    constants: list[Any]  # The graph reads them, so they must outlive their cache.


class Replays:
    """Calls a function, or on a CUDA GPU, once its arguments' shapes recur, replays the kernels that it launched.

    The arguments are tensors and hashable values, in tuples or lists. The function must not read from the GPU, copy to
    it, change its arguments, or depend on Python state that changes, such as a closure's or an object's. No gradient
    passes through a replay.

    Args:
        by_rows: Whether all tensors in and out have one first axis, whose rows are independent, and may be zeros.
            Batches of like length then share a graph.
    """

    def __init__(self, by_rows: bool = False) -> None:
        self.by_rows = by_rows
        self._calls: Counter[Any] = Counter()
        self._captures: dict[Any, _Capture] = {}
        self._homes: dict[Any, tuple[torch.cuda.Stream, Any]] = {}  # for each of the callers' streams
        self._bytes, self._lock = 0, threading.RLock()

    def __reduce__(self) -> tuple:
        return Replays, (self.by_rows,)

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        leaves, structure = tree_flatten(arguments)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        if not all(type(tensor) is Tensor and tensor.is_cuda and tensor.numel() for tensor in tensors):
            return function(*arguments)
        rows = slice(len(tensors[0])) if self.by_rows else ...
        forms = [(self._shape(leaf), leaf.dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        with torch.cuda.device(tensors[0].device), self._lock:
            key = (torch.cuda.current_stream(), function.__code__, structure, *forms)
            if torch.cuda.is_current_stream_capturing() or not (key in self._captures or self._is_due(key, tensors)):
                return function(*arguments)
            if capture := self._captures.get(key):
                _fill(capture.inputs, tensors, rows)
                capture.graph.replay()
                outputs = capture.outputs
            else:
                with torch.inference_mode(False):
                    leaves = tree_map_only(Tensor, lambda tensor: tensor.new_zeros(self._shape(tensor)), leaves)
                _fill(inputs := [leaf for leaf in leaves if isinstance(leaf, Tensor)], tensors, rows)
                outputs = self._run_and_capture(key, inputs, partial(function, *tree_unflatten(leaves, structure)))
            return tree_map_only(Tensor, lambda output: output[rows].clone(), outputs)

    def _shape(self, tensor: Tensor) -> tuple[int, ...]:
        if not self.by_rows:
            return tensor.shape
        step = max(8, (1 << (len(tensor) - 1).bit_length()) // 8)
        return -(-len(tensor) // step) * step, *tensor.shape[1:]

    def _is_due(self, key: tuple, tensors: list[Tensor]) -> bool:
        if len(self._calls) > MOST_COUNTED:
            self._calls.clear()
        self._calls[key] += 1
        size = sum(torch.Size(self._shape(tensor)).numel() * tensor.element_size() for tensor in tensors)
        has_room = len(self._captures) < MOST_GRAPHS and self._bytes + size <= MOST_BYTES
        return has_room and self._calls[key] >= CAPTURED_AT

    def _run_and_capture(self, key: tuple, inputs: list[Tensor], call: Callable[[], Any]) -> Any:
        """Capturing runs nothing. The run before it makes what cannot be made in a capture, such as constants."""
        graph, caller, result = torch.cuda.CUDAGraph(), key[0], call()
        # Graphs that replay on one stream may share their memory.
        aside, pool = self._homes.setdefault(caller, (torch.cuda.Stream(), torch.cuda.graph_pool_handle()))
        aside.wait_stream(caller)
        with torch.cuda.stream(aside), constants_in_use() as constants:
            graph.capture_begin(pool, capture_error_mode="thread_local")  # A DataLoader pins memory meanwhile.
            try:
                outputs = call()
            finally:
                graph.capture_end()
        caller.wait_stream(aside)  # on which the random numbers' state was set
        self._captures[key] = _Capture(graph, inputs, outputs, constants)
        self._bytes += sum(tensor.nbytes for tensor in inputs)
        return result


def _fill(inputs: list[Tensor], values: list[Tensor], rows: Any) -> None:
    for old, new in zip(inputs, values, strict=True):
        old[rows].copy_(new.detach())
