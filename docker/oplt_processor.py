"""Has Numba compile for a level of x86-64, not for one processor, in every process of the image.

The image holds the kernels of both levels, so it starts without compiling wherever it was built.
"""

import os

_V3 = {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"}

if os.uname().machine == "x86_64" and "NUMBA_CPU_NAME" not in os.environ:
    with open("/proc/cpuinfo") as lines:
        flags = next(line for line in lines if line.startswith("flags")).split()
    os.environ["NUMBA_CPU_NAME"] = "x86-64-v3" if _V3.issubset(flags) else "x86-64-v2"
    os.environ["NUMBA_CPU_FEATURES"] = ""
