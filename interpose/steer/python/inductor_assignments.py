"""Has torch.compile leave assignments at indices to PyTorch's own kernels, in which the last index can win."""

from __future__ import annotations

import sys
from typing import Any, Callable

from . import host, imports

REMEDY = "torch.assign.compiled"
MODULE = "torch._inductor.lowering"


def is_steered() -> bool:
    if host.count_if_left_alone(REMEDY):
        return False
    host.count_as_steered(REMEDY, "left to PyTorch's own kernel")
    return True


def index_put(
    original: Callable[..., Any], self: Any, indices: Any, values: Any, accumulate: bool, *rest: Any, **keywords: Any
) -> Any:
    tensors = [index for index in indices if index is not None]
    can_race = (
        not accumulate
        and self.get_device().type == "cuda"
        and values.get_numel() != 1
        and any(index.get_numel() != 1 for index in tensors)
        # The original has its own routes for masks.
        and not any(str(index.get_dtype()) in ("torch.bool", "torch.uint8") for index in tensors)
    )
    if can_race and is_steered():
        return sys.modules[MODULE].index_put_fallback(self, indices, values, accumulate)
    return original(self, indices, values, accumulate, *rest, **keywords)


def needs_scatter_kernel(
    original: Callable[..., Any],
    op_overload: Any,
    reduction_type: str | None,
    self_dtype: Any,
    src_dtype: Any,
    src_device_type: str,
    src_is_tensor: bool,
) -> Any:
    is_assignment = reduction_type is None and str(op_overload).startswith("aten.scatter_.")
    return original(op_overload, reduction_type, self_dtype, src_dtype, src_device_type, src_is_tensor) or (
        is_assignment and src_is_tensor and src_device_type == "cuda" and is_steered()
    )


imports.patch(REMEDY, MODULE, {"index_put_impl_": index_put, "use_scatter_fallback": needs_scatter_kernel})
