"""The macros that gfortran defines. It defines none for the system, such as `__linux__`."""

from odyssey.diagnostics import Diagnostic, Position
from odyssey.frontend.source.macros import Macro


def _macros(definitions: str) -> dict[str, Macro]:
    pairs = (definition.split("=") for definition in definitions.split())
    return {name: Macro(name, None, (value,)) for name, value in pairs}


_CERTAIN = _macros(
    """__GFORTRAN__=1 _LANGUAGE_FORTRAN=1 __STDC_HOSTED__=0 __CHAR_BIT__=8
    __ORDER_LITTLE_ENDIAN__=1234 __ORDER_BIG_ENDIAN__=4321 __ORDER_PDP_ENDIAN__=3412
    __SIZEOF_SHORT__=2 __SIZEOF_INT__=4 __SIZEOF_LONG_LONG__=8 __SIZEOF_FLOAT__=4
    __SIZEOF_DOUBLE__=8 __GFC_INT_1__=1 __GFC_INT_2__=1 __GFC_INT_8__=1 __ATOMIC_RELAXED=0
    __ATOMIC_CONSUME=1 __ATOMIC_ACQUIRE=2 __ATOMIC_RELEASE=3 __ATOMIC_ACQ_REL=4
    __ATOMIC_SEQ_CST=5"""
)
# The next three depend on the compiler, its flags or the machine. They are as gfortran 12.2 has
# them on x86-64 Linux, with no flags.
_OF_UNSURE_VALUE = _macros(
    """__GNUC__=12 __GNUC_MINOR__=2 __GNUC_PATCHLEVEL__=0 __VERSION__="12.2.0" __BYTE_ORDER__=1234
    __FLOAT_WORD_ORDER__=1234 __SIZEOF_LONG__=8 __SIZEOF_POINTER__=8 __SIZEOF_SIZE_T__=8
    __SIZEOF_LONG_DOUBLE__=16 __BIGGEST_ALIGNMENT__=16 __FINITE_MATH_ONLY__=0"""
)
_PERHAPS_ABSENT = _macros(
    """_LP64=1 __LP64__=1 __GFC_INT_16__=1 __GFC_REAL_10__=1 __GFC_REAL_16__=1 __NO_MATH_ERRNO__=1
    __PIC__=2 __pic__=2 __PIE__=2 __pie__=2"""
)
_PERHAPS_PRESENT = _macros(
    """__OPTIMIZE__= __OPTIMIZE_SIZE__= __FAST_MATH__= __ASSOCIATIVE_MATH__= __RECIPROCAL_MATH__=
    __NO_SIGNED_ZEROS__= __NO_TRAPPING_MATH__= __ROUNDING_MATH__= _OPENACC= _REENTRANT=
    _ILP32= __ILP32__="""
)
# These stand in the table of macros, and the preprocessor works out their text at each use.
COMPUTED = _macros(
    """__FILE__= __LINE__= __DATE__= __TIME__= __TIMESTAMP__= __BASE_FILE__= __FILE_NAME__=
    __INCLUDE_LEVEL__= __COUNTER__= __has_include= __has_include_next="""
)

PREDEFINED = _CERTAIN | _OF_UNSURE_VALUE | _PERHAPS_ABSENT | COMPUTED


def is_assumed(name: str, macro: Macro | None, needs_value: bool) -> bool:
    """Whether another gfortran might not agree. `macro` is what the name means now."""
    if macro is None:
        return name in _PERHAPS_PRESENT
    return macro is _PERHAPS_ABSENT.get(name) or (
        needs_value and macro is _OF_UNSURE_VALUE.get(name)
    )


def assumption(name: str, macro: Macro | None, position: Position) -> Diagnostic:
    taken = macro.pieces[0] if macro else "undefined"
    message = f"{name} depends on the compiler, its flags or the machine. It is taken as {taken}."
    advice = f"Give -D {name}=VALUE, or -U{name} in --fflags. `gfortran -cpp -dM -E` lists yours."
    return Diagnostic("warning", "assumed-macro", message, position, advice)
