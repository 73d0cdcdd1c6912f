"""Cases that are compiled with OpenMP, and whose derivatives run under a race detector."""

import re
from pathlib import Path

from derivatives.harness import Case
from harness import STRICT, UNSET, gfortran, precompiled, runtime

from odyssey.frontend.fflags import options_from
from odyssey.runtime import THREADS_FILE, runtime_files

HERE = Path(__file__).parent
DETECTED = (*UNSET, "-fsanitize=thread")
_ANNOTATIONS = HERE / "annotations.c"
_WRAPPED = re.findall(r"\b(GOMP_\w+|omp_\w+_)(?=,)", _ANNOTATIONS.read_text())


class ThreadedCase(Case):
    """A race ends a program with a status of failure."""

    options = options_from(["-fopenmp"])

    def _compile_original(self):
        gfortran(self.folder, "-fopenmp", "-std=legacy", "-c", self.path, "-o", "original.o")

    def _link(self, files, flags):
        flags, more = (*flags, "-fopenmp"), []
        if self.path not in files:
            text, (modules, _) = runtime_files(self.program)[THREADS_FILE], runtime(*flags)
            more += precompiled(THREADS_FILE, text, flags, (modules, *STRICT))
        if "-fsanitize=thread" in flags:
            more += precompiled("annotations.c", _ANNOTATIONS.read_text(), ())
            more += (f"-Wl,--wrap={name}" for name in _WRAPPED)
        super()._link([*files, *more], flags)
