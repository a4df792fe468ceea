"""A GPU for machines that have none. CUDA operations run on fake tensors, and all others for real.

It changes torch for good, so it needs a process of its own: test_fake_cuda.py starts one.
"""

import contextlib

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
NOT_FOR_WIDE_UNSIGNED = (aten.index, aten.index_copy, aten.index_put_, aten.gather, aten.where, aten.add)
READS = (aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select, aten._linalg_check_errors)


class Stall(AssertionError):
    """The host would wait for the GPU."""


class FakeGpu(FakeTensorMode):
    avoid_device_init = True

    def __init__(self):
        super().__init__(allow_non_fake_inputs=True)
        self.strict, self.depth, self.pinned = False, 0, {}
        self.reads_zeros = False  # whether a copy to the host works, and gives zeros
        self.largest = 0  # bytes of any operation's input

    @contextlib.contextmanager
    def no_stalls(self):
        """Also refuse blocking copies to the GPU, which loading a model may make."""
        self.strict = True
        try:
            yield
        finally:
            self.strict = False
            self.pinned.clear()

    def pin(self, tensor):
        self.pinned[id(tensor)] = tensor
        return tensor

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        target = torch.device(kwargs.get("device") or "cpu").type
        if not self.depth and func.namespace != "prim":
            if target in ("cpu", "meta") and not any(isinstance(tensor, FakeTensor) for tensor in tensors):
                return func(*args, **kwargs)
            if self.reads_zeros and func is aten._to_copy.default and kwargs.get("device") == torch.device("cpu"):
                return torch.zeros(args[0].shape, dtype=args[0].dtype)
            self.largest = max([self.largest, *(tensor.numel() * tensor.element_size() for tensor in tensors)])
            self.check(func.overloadpacket, args, kwargs, tensors)
        self.depth += 1
        try:
            return super().__torch_dispatch__(func, types, args, kwargs)
        finally:
            self.depth -= 1

    def check(self, op, args, kwargs, tensors):
        on_host = [tensor for tensor in tensors if not isinstance(tensor, FakeTensor)]
        to_host = kwargs.get("device") == torch.device("cpu") if op is aten._to_copy else False
        if op in READS or to_host or (op is aten.copy_ and not isinstance(args[0], FakeTensor)):
            raise Stall(f"{op} reads from the GPU")
        if op in NOT_FOR_WIDE_UNSIGNED and any(tensor.dtype in WIDE_UNSIGNED for tensor in tensors):
            raise NotImplementedError(f"CUDA has no {op} for wide unsigned integers")
        if op is aten._to_copy and on_host:
            if self.strict and not (kwargs.get("non_blocking") and id(args[0]) in self.pinned):
                raise Stall("a blocking copy to the GPU")
        elif self.strict and any(tensor.ndim for tensor in on_host):
            raise Stall(f"{op} takes a tensor from the host")


def start():
    gpu = FakeGpu()
    torch.Tensor.pin_memory = lambda tensor: gpu.pin(tensor)
    torch.cuda._lazy_init = torch.cuda.init = lambda: None
    torch.cuda.is_available = torch.cuda.is_bf16_supported = lambda *_, **__: True
    torch.cuda.current_device, torch.cuda.device_count = (lambda: 0), (lambda: 1)
    torch.cuda.manual_seed_all = lambda _: None
    gpu.__enter__()
    return gpu
