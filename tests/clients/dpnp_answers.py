"""Hold dpnp's answers on the OpenCL CPU device against NumPy's.

Prints a line for each calculation, which says whether the device that ran it has half precision.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import dpctl  # type: ignore[import-untyped]
import dpnp  # type: ignore[import-untyped]
import numpy

Calculation = Callable[[ModuleType, Any, Any], Any]

CALCULATIONS: dict[str, Calculation] = {
    "elementwise": lambda xp, a, b: xp.sin(a) * 2 + xp.sqrt(b),
    "elementwise, strided": lambda xp, a, b: a[::2, 1::3] - b.T[::2, 1::3],
    "sum": lambda xp, a, b: xp.sum(a),
    "maximum along an axis": lambda xp, a, b: xp.max(a * b, axis=0),
    "sort": lambda xp, a, b: xp.sort(a, axis=None),
    "matmul": lambda xp, a, b: a @ b,
    "matmul of integers": lambda xp, a, b: (a * 9).astype("i4") @ (b * 9).astype("i4"),
}


def main() -> None:
    queue = dpctl.SyclQueue("opencl:cpu")
    inputs = numpy.random.default_rng(1).random((2, 96, 96))
    on_device = [dpnp.asarray(matrix, sycl_queue=queue) for matrix in inputs]
    for name, calculate in CALCULATIONS.items():
        answer, expected = calculate(dpnp, *on_device), calculate(numpy, *inputs)
        numpy.testing.assert_allclose(dpnp.asnumpy(answer), expected, rtol=1e-12, err_msg=name)
        print(f"{name}: right, fp16={answer.sycl_device.has_aspect_fp16}")


if __name__ == "__main__":
    main()
