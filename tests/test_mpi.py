"""Real MPI jobs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
PROGRAM = Path(__file__).with_name("mpi_program.py")
CROWDED = {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", "MPIEXEC_TIMEOUT": "120"}  # waiting ranks give up their core

needs_mpi = pytest.mark.skipif(MPIEXEC is None, reason="there is no mpiexec; pip install mpich")


def launch(ranks, *arguments):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | CROWDED, capture_output=True, text=True)


@needs_mpi
def test_both_modes_give_every_rank_the_serial_curves(tmp_path):
    job = launch(4, "-m", "mpi4py", PROGRAM, "agree", tmp_path)
    assert job.returncode == 0, job.stderr
    assert len(list(tmp_path.glob("rank * agrees"))) == 4


@needs_mpi
def test_a_failure_on_one_rank_ends_them_all(tmp_path):
    job = launch(2, PROGRAM, "fail", tmp_path)
    assert job.returncode == 1
    assert "ZeroDivisionError: on rank 1" in job.stderr
