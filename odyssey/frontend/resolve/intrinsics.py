"""gfortran's intrinsic procedures, and the generic operations that its functions stand for."""

from collections.abc import Sequence

from odyssey.frontend.options import GFORTRAN, Dialect
from odyssey.frontend.resolve.kinds import default_type, of_kind
from odyssey.frontend.syntax.nodes import invalid, unsupported
from odyssey.immutable import immutable
from odyssey.ir import INTEGER, LOGICAL, LONG, Base, Const, Expr, Op, Ref, Type
from odyssey.ir.constants import integer_value
from odyssey.ir.types import character, complex_of, promoted, real_of

_LETTERS = {
    Base.INTEGER: "i",
    Base.REAL: "r",
    Base.COMPLEX: "z",
    Base.LOGICAL: "l",
    Base.CHARACTER: "c",
    Base.TYPELESS: "t",
}
_ANY = "irzlc"

# Arguments: the letters of the types that each may have; `?` if it is optional, `+` if it repeats;
# `k` is a KIND. Result: a type, or that of the `first` or `last` argument, the real `part`, or the
# `widest`, to which the arguments are converted. Names: `GENERIC:SPECIFIC,...`.
_TABLE = (
    ("irz", "part", "ABS:IABS,DABS,CABS,CDABS,ZABS"),
    ("z", "part", "AIMAG:IMAG,DIMAG,IMAGPART"),
    ("z", "first", "CONJG:DCONJG"),
    ("rz", "first", "SQRT:DSQRT,CSQRT,CDSQRT,ZSQRT EXP:DEXP,CEXP,CDEXP,ZEXP"),
    ("rz", "first", "LOG:ALOG,DLOG,CLOG,CDLOG,ZLOG TAN:DTAN"),
    ("rz", "first", "SIN:DSIN,CSIN,CDSIN,ZSIN COS:DCOS,CCOS,CDCOS,ZCOS"),
    ("rz", "first", "ASIN:DASIN ACOS:DACOS ATAN:DATAN SINH:DSINH COSH:DCOSH TANH:DTANH"),
    ("rz", "first", "ASINH:DASINH ACOSH:DACOSH ATANH:DATANH"),
    ("r", "first", "LOG10:ALOG10,DLOG10 ERF:DERF ERFC:DERFC GAMMA:DGAMMA"),
    ("r", "first", "LOG_GAMMA:LGAMMA,ALGAMA,DLGAMA EPSILON TINY SPACING"),
    ("r r", "first", "NEAREST"),
    ("r", "first", "SIND:DSIND COSD:DCOSD TAND:DTAND ASIND:DASIND ACOSD:DACOSD ATAND:DATAND"),
    ("r", "", "BESSEL_J0:BESJ0,DBESJ0 BESSEL_J1:BESJ1,DBESJ1"),
    ("r", "", "BESSEL_Y0:BESY0,DBESY0 BESSEL_Y1:BESY1,DBESY1"),
    ("i r", "last", "BESSEL_JN:BESJN,DBESJN BESSEL_YN:BESYN,DBESYN"),
    ("r k?", "first", "AINT:DINT ANINT:DNINT"),
    ("r k?", "INTEGER", "NINT:IDNINT CEILING FLOOR"),
    ("r r", "widest", "ATAN2:DATAN2 HYPOT"),
    ("ir ir", "widest", "MOD:AMOD,DMOD MODULO DIM:IDIM,DDIM"),
    ("ir ir", "first", "SIGN:ISIGN,DSIGN"),
    ("ir ir+", "widest", "MAX:MAX0,AMAX1,DMAX1 MIN:MIN0,AMIN1,DMIN1"),
    ("irzt k?", "INTEGER", "INT:IFIX,IDINT"),
    ("irzt k?", "REAL", "REAL:FLOAT,SNGL"),
    ("irzt", "DOUBLE PRECISION", "DBLE:DFLOAT,DREAL"),
    ("z", "part", "REALPART"),
    ("irz ir? k?", "COMPLEX", "CMPLX"),
    ("irz ir?", "DOUBLE COMPLEX", "DCMPLX"),
    ("l k?", "LOGICAL", "LOGICAL"),
    ("r", "LOGICAL", "ISNAN"),
    ("r", "INTEGER", "EXPONENT MAXEXPONENT MINEXPONENT"),
    ("r i", "first", "SCALE"),
    ("ir", "first", "HUGE"),
    ("irz", "INTEGER", "DIGITS PRECISION RADIX RANGE"),
    (_ANY, "INTEGER", "KIND"),
    (f"{_ANY} i?", "INTEGER", "SIZE"),
    (f"{_ANY} i", "INTEGER", "LBOUND UBOUND"),
    (f"{_ANY} {_ANY} l", "first", "MERGE"),
    ("i", "first", "NOT BIT_SIZE"),
    ("it it", "widest", "IAND:AND IOR:OR IEOR:XOR"),
    ("i i", "first", "IBCLR IBSET ISHFT"),
    ("i i i", "first", "IBITS"),
    ("i i i?", "first", "ISHFTC"),
    ("i i", "LOGICAL", "BTEST"),
    ("i", "INTEGER", "SELECTED_INT_KIND"),
    ("i i?", "INTEGER", "SELECTED_REAL_KIND"),
    ("i", "CHARACTER", "CHAR ACHAR"),
    ("c k?", "INTEGER", "ICHAR IACHAR LEN LEN_TRIM:LNBLNK"),
    ("c c l?", "INTEGER", "INDEX SCAN VERIFY"),
    ("c c", "LOGICAL", "LGE LGT LLE LLT"),
    ("c", "text", "ADJUSTL ADJUSTR TRIM"),
    ("c i", "text", "REPEAT"),
    ("i i+", "", "AMAX0 AMIN0"),
    ("r r+", "", "MAX1 MIN1"),
    ("r r", "", "DPROD"),
    ("ir ir", "", "COMPLEX"),
    ("i i", "", "SHIFTL:LSHIFT SHIFTR SHIFTA:RSHIFT"),
    ("irz", "", "INT2:SHORT LONG INT8"),
)
_CONVERSIONS = frozenset({"INT", "REAL", "DBLE", "REALPART", "CMPLX", "DCMPLX", "LOGICAL"})
_ON_LOGICALS = {"AND": ".AND.", "OR": ".OR.", "XOR": ".NEQV."}
_NARROWING = {"AMAX1": "REAL", "AMIN1": "REAL", "DMAX1": "DOUBLE PRECISION"}
_NARROWING |= {"DMIN1": "DOUBLE PRECISION", "MAX0": "INTEGER", "MIN0": "INTEGER"}
# Each real kind, with its decimal precision and range; each integer kind, with its range.
_REAL_KINDS = ((4, 6, 37), (8, 15, 307), (10, 18, 4931), (16, 33, 4931))
_INTEGER_KINDS = ((1, 2), (2, 4), (4, 9), (8, 18), (16, 38))


@immutable()
class _Function:
    generic: str
    arguments: tuple[str, ...]
    result: str


_FUNCTIONS = {
    name: _Function(family.partition(":")[0], tuple(arguments.split()), result)
    for arguments, result, families in _TABLE
    for family in families.split()
    for name in family.replace(":", ",").split(",")
}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SUBROUTINES = _names("""
    ABORT ALARM BACKTRACE CHDIR CHMOD CPU_TIME CTIME DATE_AND_TIME DTIME ETIME EXECUTE_COMMAND_LINE
    EXIT FDATE FGET FGETC FLUSH FPUT FPUTC FSEEK FSTAT FTELL GERROR GETARG GETCWD GETENV GETLOG
    GET_COMMAND GET_COMMAND_ARGUMENT GET_ENVIRONMENT_VARIABLE GMTIME HOSTNM IDATE ITIME KILL LINK
    LSTAT LTIME MVBITS PERROR RANDOM_NUMBER RANDOM_SEED RENAME SECOND SIGNAL SLEEP SRAND STAT SYMLNK
    SYSTEM SYSTEM_CLOCK TTYNAM UMASK UNLINK
""")

# Functions that have effects or depend on the world outside, and so are called, not applied.
_IMPURE = {
    of_kind(Base.REAL, 4): "DTIME ETIME RAN RAND SECNDS SECOND",
    INTEGER: """ACCESS CHDIR CHMOD COMMAND_ARGUMENT_COUNT FGET FGETC FNUM FPUT FPUTC FSTAT GETCWD
        GETGID GETPID GETUID HOSTNM IARGC IERRNO IRAND KILL LINK LSTAT MCLOCK RENAME STAT SYMLNK
        SYSTEM TIME UMASK UNLINK""",
    LONG: "FTELL LOC MCLOCK8 TIME8",
    LOGICAL: "ISATTY IS_IOSTAT_END IS_IOSTAT_EOR",
    character(24): "CTIME FDATE",
}
IMPURE_FUNCTIONS = {name: type for type, names in _IMPURE.items() for name in names.split()}

# gfortran would take these as its own, so they must not be taken as the user's.
_ON_ARRAYS = _names("""
    ALL ALLOCATED ANY ASSOCIATED COUNT CSHIFT DOT_PRODUCT EOSHIFT FINDLOC IALL IANY IPARITY MATMUL
    MAXLOC MAXVAL MINLOC MINVAL NORM2 PACK PARITY PRODUCT RANK RESHAPE SHAPE SPREAD SUM TRANSPOSE
    UNPACK
""")
_OTHERS = _names("""
    ATAN2D BGE BGT BLE BLT CCOTAN COTAN COTAND DATAN2D DCOTAN DCOTAND DSHIFTL DSHIFTR ERFC_SCALED
    FRACTION LEADZ MALLOC MASKL MASKR MERGE_BITS NEW_LINE NULL POPCNT POPPAR PRESENT RRSPACING
    SET_EXPONENT SIZEOF STORAGE_SIZE TRAILZ TRANSFER ZCOTAN
""")
FUNCTIONS = frozenset(_FUNCTIONS) | frozenset(IMPURE_FUNCTIONS) | _ON_ARRAYS | _OTHERS


def check_supported(name: str) -> None:
    if name not in _FUNCTIONS:
        raise unsupported(
            f"the {'array ' * (name in _ON_ARRAYS)}intrinsic {name}",
            f"If {name} is a function of yours, declare it EXTERNAL.",
        )


def apply_intrinsic(
    name: str, args: Sequence[Expr], dialect: Dialect = GFORTRAN, kind: Expr | None = None
) -> Expr:
    """The value of a pure intrinsic function, named by its generic or its specific name."""
    check_supported(name)
    if name in _ON_LOGICALS and [arg.type.base for arg in args] == [Base.LOGICAL] * 2:
        return Op(_ON_LOGICALS[name], tuple(args), args[0].type)
    function = _FUNCTIONS["ATAN2" if name == "ATAN" and len(args) == 2 else name]
    wanted = function.arguments
    if wanted[-1] == "k?":
        if len(args) == len(wanted) and kind is None:
            *args, kind = args
        wanted = wanted[:-1]
    elif kind is not None:
        raise unsupported(f"a KIND argument of {name}")
    _check(name, wanted, args)
    if not function.result:
        return _composed(function.generic, args, dialect)
    type = _result(function, args, dialect)
    if kind is not None:
        if (value := integer_value(kind)) is None:
            raise invalid(f"the kind of {name} is not a constant")
        type = of_kind(type.base, value, dialect)
    result = _operation(function, args, type)
    return (
        _converted(result, default_type(_NARROWING[name], dialect))
        if name in _NARROWING
        else result
    )


def _check(name: str, wanted: tuple[str, ...], args: Sequence[Expr]) -> None:
    fewest = sum("?" not in letters for letters in wanted)
    if len(args) < fewest or (len(args) > len(wanted) and "+" not in wanted[-1]):
        raise invalid(
            f"the intrinsic {name} does not take {len(args)} argument{'s' * (len(args) != 1)}",
            f"If {name} is a function of yours, declare it EXTERNAL.",
        )
    for index, arg in enumerate(args):
        if _LETTERS[arg.type.base] not in wanted[min(index, len(wanted) - 1)]:
            raise invalid(f"argument {index + 1} of the intrinsic {name} is {arg.type.base.name}")


def _result(function: _Function, args: Sequence[Expr], dialect: Dialect) -> Type:
    first = args[0].type
    match function.result:
        case "first":
            return first
        case "last":
            return args[-1].type
        case "part":
            return real_of(first) if first.base is Base.COMPLEX else first
        case "REAL" if first.base is Base.COMPLEX:
            return real_of(first)
        case "text":
            return character(None)
        case "widest":
            first, *others = [a.type for a in args if a.type.base is not Base.TYPELESS] or [INTEGER]
            for type in others:
                first = promoted(first, type)
            return first
    return default_type(function.result, dialect)


def _operation(function: _Function, args: Sequence[Expr], type: Type) -> Expr:
    name = function.generic
    if name in _CONVERSIONS:
        if len(args) == 2 and args[0].type.base is Base.COMPLEX:
            raise invalid(f"{name} of a complex number takes no imaginary part")
        return Op("convert" if len(args) == 1 else "CMPLX", tuple(args), type)
    if function.result == "widest" or name == "SIGN":
        args = [_converted(arg, type) for arg in args]
    known = _known(name, args)
    return Op(name, tuple(args), type) if known is None else Const(known, type)


def _known(name: str, args: Sequence[Expr]) -> int | None:
    """The values that declarations need: kinds and lengths."""
    match name, args:
        case "KIND", [arg]:
            return arg.type.kind
        case "LEN", [Const(type=type) | Ref(substring=None, type=type)]:
            return type.length
        case "SELECTED_INT_KIND" | "SELECTED_REAL_KIND", _:
            needs = [need for arg in args if (need := integer_value(arg)) is not None]
            for kind, *has in _INTEGER_KINDS if "INT" in name else _REAL_KINDS:
                if len(needs) == len(args) and all(map(int.__le__, needs, has)):
                    return kind
    return None


def _converted(expr: Expr, type: Type) -> Expr:
    return expr if expr.type == type else Op("convert", (expr,), type)


def _composed(name: str, args: Sequence[Expr], dialect: Dialect) -> Expr:
    match name:
        case "DPROD":
            double = default_type("DOUBLE PRECISION", dialect)
            return Op("*", tuple(_converted(arg, double) for arg in args), double)
        case "COMPLEX":
            part = promoted(args[0].type, args[1].type)
            part = part if part.base is Base.REAL else default_type("REAL", dialect)
            return Op("CMPLX", tuple(args), complex_of(part))
        case "SHIFTL":
            return apply_intrinsic("ISHFT", args)
        case "SHIFTR":
            return apply_intrinsic("ISHFT", (args[0], Op("neg", (args[1],), args[1].type)))
        case "SHIFTA":  # zeros shifted into the complement are ones
            shifted = _composed("SHIFTR", (apply_intrinsic("NOT", args[:1]), args[1]), dialect)
            is_negative = Op(".LT.", (args[0], Const(0, INTEGER)), LOGICAL)
            choices = apply_intrinsic("NOT", (shifted,)), _composed("SHIFTR", args, dialect)
            return apply_intrinsic("MERGE", (*choices, is_negative))
        case "BESSEL_J0" | "BESSEL_J1" | "BESSEL_Y0" | "BESSEL_Y1":
            return apply_intrinsic(f"{name[:-1]}N", (Const(int(name[-1]), INTEGER), *args))
        case "LONG":
            return apply_intrinsic("INT", args, dialect)
        case "INT2" | "INT8":
            return Op("convert", tuple(args), of_kind(Base.INTEGER, int(name[-1])))
    extreme = apply_intrinsic("MAX" if "MAX" in name else "MIN", args)
    return apply_intrinsic("REAL" if name.endswith("0") else "INT", (extreme,), dialect)
