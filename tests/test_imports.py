import subprocess
import sys

import pytest

import revelation as rv


def test_importing_the_package_or_its_processes_loads_no_heavy_library():
    code = (
        "import sys, revelation.processes, revelation.display; "
        "sys.exit(bool({'jax', 'sympy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_identifying_does_not_load_jax():
    code = (
        "import sys, revelation as rv; rv.identify(rv.processes.posted_price([1, 2]), 1); "
        "sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("package", [rv, rv.processes], ids=["revelation", "processes"])
def test_every_name_in_a_stub_loads(package):
    assert set(package.__all__) <= set(dir(package))
    for name in dir(package):
        assert getattr(package, name).__name__.rpartition(".")[2] == name
