import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rigstate.core

CALLER = """
from rigstate.core.jit import kernel
{statement}

@kernel
def scale(value):
    return {factor} * value
"""


@pytest.fixture
def call_kernel(tmp_path):
    """Call a kernel in a new process, in a copy of the package. Returns its result and its count of cache hits."""
    package = tmp_path / "rigstate"
    shutil.copytree(Path(rigstate.core.__file__).parent, package / "core")
    (package / "__init__.py").touch()
    (package / "core/helper.py").write_text("from rigstate.core.constants import FACTOR")

    def call(factor, cache_directory, statement="from rigstate.core.helper import FACTOR", expression="FACTOR"):
        (package / "core/constants.py").write_text(f"FACTOR = {factor}")
        (package / "caller.py").write_text(CALLER.format(statement=statement, factor=expression))
        program = "from rigstate.caller import scale; print(scale(1), len(scale.stats.cache_hits))"
        environment = os.environ | {"RIGSTATE_CACHE_DIR": str(cache_directory)}
        output = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, env=environment)
        assert not list(package.rglob("*.nb*")), "nothing may be written into the install"
        return tuple(map(int, output.split()))

    return call


@pytest.mark.parametrize(
    ("statement", "expression"),
    [
        ("from rigstate.core.helper import FACTOR", "FACTOR"),
        ("from rigstate.core import helper as renamed", "renamed.FACTOR"),
        ("import rigstate.core.helper", "rigstate.core.helper.FACTOR"),
    ],
)
def test_edit_to_indirect_import_invalidates_cache(call_kernel, tmp_path, statement, expression):
    results = [call_kernel(factor, tmp_path / "cache", statement, expression) for factor in (2, 2, 3)]
    assert results == [(2, 0), (2, 1), (3, 0)]


def test_kernels_run_without_writable_cache(call_kernel, tmp_path):
    (tmp_path / "file").touch()
    assert call_kernel(2, tmp_path / "file" / "cache") == (2, 0)
