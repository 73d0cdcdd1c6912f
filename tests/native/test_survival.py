"""Python outlives whatever Fortran does: run-time errors, forks and, if isolated, crashes."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import fixed_form

import odyssey

ENDINGS = """
    SUBROUTINE F(K,X,Y)
    COMMON /C/ KOUNT
    KOUNT = KOUNT + 1
    CALL ENDING(K)
    Y = X*X*KOUNT
    END
    SUBROUTINE ENDING(K)
    COMMON /FLAG/ NEVER
    VOLATILE NEVER
    IF (K.EQ.1) FLUSH (77)
    IF (K.EQ.2) PAUSE 'HERE'
    IF (K.EQ.3) PAUSE 12
    IF (K.EQ.4) PRINT *, INNER()
    IF (K.EQ.5) CALL EXECUTE_COMMAND_LINE('./absent')
    IF (K.EQ.6) CALL HALT
    IF (K.EQ.7) CALL CRASH
    IF (K.EQ.8) THEN
    PRINT *, 'spinning'
    FLUSH (6)
    10 IF (NEVER.EQ.0) GO TO 10
    END IF
    END
    FUNCTION INNER()
    PRINT *, 'inner'
    INNER = 1
    END
"""
LIBRARY = """
    SUBROUTINE HALT
    STOP 3
    END
    SUBROUTINE CRASH
    REAL, POINTER :: NOWHERE => NULL()
    NOWHERE = 1
    END
"""


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """For `load`."""
    folder = tmp_path_factory.mktemp("endings")
    (folder / "halt.f").write_text(fixed_form(LIBRARY))
    subprocess.run(["gfortran", "-shared", "-fPIC", "halt.f", "-o", "libhalt.so"], cwd=folder)
    (folder / "f.f").write_text(fixed_form(ENDINGS, double=False))
    names = {"head": "f", "wrt": "x", "of": "y", "passive": "halt,crash", "libraries": "halt"}
    return {"sources": str(folder / "f.f"), "library_dirs": str(folder), **names}


def test_each_run_time_error_raises_as_often_as_it_happens(options):
    f = odyssey.load(**options)
    errors = ["FLUSH", "PAUSE HERE", "PAUSE 12", "Recursive I/O", "libgfortran", "status 3"]
    for k, words in [*enumerate(errors, 1)] * 2:
        with pytest.raises(odyssey.FortranError, match=words):
            f(2, k=k)
        assert f(2, k=0, kount=0) == 4


def test_a_fork_goes_on_while_another_thread_is_in_a_call(options):
    f, is_done = odyssey.load(**options), threading.Event()

    def spin():
        while not is_done.is_set():
            f(1, k=0, kount=100)

    (spinner := threading.Thread(target=spin)).start()
    try:
        for _ in range(10):
            if not (child := os.fork()):
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                os._exit(int(f(1, k=0) != 1))  # the other thread's KOUNT has been put back
            assert os.waitpid(child, 0)[1] == 0
    finally:
        is_done.set()
        spinner.join()


def test_a_fork_does_not_wait_for_openmps_threads():
    source = fixed_form("SUBROUTINE F(X,Y)\nY = 0\nDO 10 I = 1, 4\n10 Y = Y + I*X\nEND")
    Path("f.f").write_text(source.replace("      DO", "C$OMP PARALLEL DO REDUCTION(+:Y)\n      DO"))
    script = """if True:
        import os, signal, odyssey
        f = odyssey.load("f.f", "f", "x", "y", fflags="-fopenmp")
        value, pullback = f(1), f.vjp(1)[1]
        if not (child := os.fork()):
            signal.alarm(20)
            os._exit(int(f(1) + pullback(1)))
        print(value, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    variables = os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == b"10.0 20\n"


def test_in_a_child_process_a_crash_or_an_interrupt_raises(options):
    f = odyssey.load(**options, isolated=True)
    assert (f(1, k=0), f.grad(1, k=0)) == (1, 4)
    value, pullback = f.vjp(1, k=0)
    assert (value, f.jacobian(np.ones(1), k=0).tolist(), pullback(1)) == (3, [8], 6)
    with pytest.raises(odyssey.FortranError, match="PAUSE"):
        f(1, k=2)
    with pytest.raises(TypeError, match="Pass k="):
        f(1)
    assert (f(1, k=0), pickle.loads(pickle.dumps(f))(1, k=0)) == (6, 1)
    with pytest.raises(odyssey.FortranError, match=r"Segmentation fault|Bus error"):
        f(1, k=7)
    with pytest.raises(odyssey.FortranError, match="lost"):
        pullback(1)
    assert f(1, k=0) == 1
    main = threading.main_thread().ident
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        f(1, k=8)
    assert f.grad(3, k=0) == 6


def test_a_child_process_ends_with_its_parent(options):
    script = f"import odyssey; odyssey.load(**{options}, isolated=True)(1, k=8)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"spinning"
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # the child holds the pipe until it ends
