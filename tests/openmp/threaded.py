"""Cases that are compiled with OpenMP, and whose derivatives run under a race detector."""

import re
from pathlib import Path

from derivatives.harness import Case
from harness import STRICT, UNSET, gfortran, precompiled, runtime

from odyssey.frontend.fflags import options_from
from odyssey.runtime import THREADS_FILE, runtime_files

HERE = Path(__file__).parent
DETECTED = (*UNSET, "-fsanitize=thread")


def annotated():
    """The arguments that link what the detector must be told of OpenMP."""
    text = (HERE / "annotations.c").read_text()
    wrapped = re.findall(r"\b(GOMP_\w+|omp_\w+_)(?=,)", text)
    return *precompiled("annotations.c", text, ()), *(f"-Wl,--wrap={name}" for name in wrapped)


class ThreadedCase(Case):
    """A race ends a program with a status of failure."""

    options = options_from(["-fopenmp"])

    def _compile_original(self):
        gfortran(self.folder, "-fopenmp", "-std=legacy", "-c", self.path, "-o", "original.o")

    def _link(self, files, flags):
        flags, more = (*flags, "-fopenmp"), []
        if self.path not in files:
            text, (modules, _) = runtime_files(with_threads=True)[THREADS_FILE], runtime(*flags)
            more += precompiled(THREADS_FILE, text, flags, (modules, *STRICT))
        more += annotated() if "-fsanitize=thread" in flags else ()
        super()._link([*files, *more], flags)
