"""What differs between the compilers that can build a library: gfortran and LLVM flang."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    name: str  # also of its part of the guard, NAME.h
    flags: tuple[str, ...]  # for every file
    fixed_form: tuple[str, ...]  # to read a source whatever its name
    preprocessed: tuple[str, ...]  # the same, through cpp
    free_form: tuple[str, ...]  # for a source that is named so
    compiles_c: bool
    drops_routines: bool  # the linker can leave out single routines, and not only whole files
    widens_reals: bool  # has flags that make reals quadruple
    sets_file_format: bool  # a library can have its own byte order and record markers


GFORTRAN = Family(
    "gfortran",
    ("-w", "-std=legacy", "-fPIC", "-ffunction-sections", "-fdata-sections"),
    ("-x", "f77"),
    ("-x", "f77-cpp-input"),
    ("-ffree-line-length-none",),
    compiles_c=True,
    drops_routines=True,
    widens_reals=True,
    sets_file_format=True,
)

# Its alias analysis is wrong for a routine that is inlined twice (llvm-project#89829).
_NO_TBAA = ("-mllvm", "-enable-tbaa=false")
# It would put a local array of any size on the stack. The number is of elements.
_LARGE_ARRAYS_ON_HEAP = ("-mmlir", "-fstack-array-size=8192")

FLANG = Family(
    "flang",
    ("-w", "-fPIC", *_NO_TBAA, *_LARGE_ARRAYS_ON_HEAP),
    ("-ffixed-form", "-x", "f95"),
    ("-ffixed-form", "-x", "f95-cpp-input"),
    (),
    compiles_c=False,
    drops_routines=False,
    widens_reals=False,
    sets_file_format=False,
)


def family_of(version: str) -> Family:
    """From what the compiler prints for --version, which a wrapper such as mpif90 passes on."""
    return FLANG if "flang" in version.partition("\n")[0].lower() else GFORTRAN
