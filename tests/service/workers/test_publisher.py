"""The file in memory through which workers get a model."""

import os
import sys
from pathlib import Path

import pytest

from oplt_service.workers.publisher import _file_in_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux")


def test_it_needs_nothing_that_condas_python_lacks(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with _file_in_memory() as file:
        file.write(b"rye")
        file.flush()
        assert Path(f"/proc/self/fd/{file.fileno()}").read_bytes() == b"rye"
        assert not os.get_inheritable(file.fileno())
