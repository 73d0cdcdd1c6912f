"""The names that an `Op` can have. Specific intrinsics (DSIN, AMAX0) are read as generic ones."""

ARITHMETIC = frozenset({"+", "-", "*", "/", "**"})
RELATIONS = frozenset({".LT.", ".LE.", ".GT.", ".GE.", ".EQ.", ".NE."})
CONNECTIVES = frozenset({".AND.", ".OR.", ".EQV.", ".NEQV."})
# "unchanged" has the derivative of its first operand, and the value of its second.
BINARY = ARITHMETIC | RELATIONS | CONNECTIVES | {"//", "unchanged"}

# "paren" is the user's parentheses; "convert" is INT, REAL, DBLE or CMPLX, by the result's type.
# "passive" has its operand's value, and no derivative.
UNARY = frozenset({"neg", ".NOT.", "paren", "passive", "convert", "%VAL", "%REF"})


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their value depends on the type or shape of the argument, which they do not read.
INQUIRIES = _names("""
    BIT_SIZE DIGITS EPSILON HUGE KIND LBOUND LEN MAXEXPONENT MINEXPONENT PRECISION RADIX RANGE SIZE
    TINY UBOUND
""")

# CMPLX has two arguments here. No function has a KIND argument: the result's type says it.
FUNCTIONS = INQUIRIES | _names("""
    ABS ACOS ACOSH AIMAG AINT ANINT ASIN ASINH ATAN ATAN2 ATANH CEILING CMPLX CONJG COS COSH DIM ERF
    ERFC EXP EXPONENT FLOOR GAMMA HYPOT ISNAN LOG LOG10 LOG_GAMMA MAX MERGE MIN MOD MODULO NINT
    SCALE SIGN SIN SINH SQRT TAN TANH
    ACOSD ASIND ATAND BESSEL_JN BESSEL_YN COSD NEAREST SIND SPACING TAND
    BTEST IAND IBCLR IBITS IBSET IEOR IOR ISHFT ISHFTC NOT SELECTED_INT_KIND SELECTED_REAL_KIND
    ACHAR ADJUSTL ADJUSTR CHAR IACHAR ICHAR INDEX LEN_TRIM LGE LGT LLE LLT REPEAT SCAN TRIM VERIFY
""")

OF_ONE_ARGUMENT = UNARY | _names("""
    ABS ACOS ACOSD ACOSH AIMAG ASIN ASIND ASINH ATAND ATANH CONJG COS COSD COSH ERF ERFC EXP GAMMA
    LOG LOG10 LOG_GAMMA SIN SIND SINH SQRT TAN TAND TANH
""")
LAZY = INQUIRIES | {".AND.", ".OR.", "MERGE"}  # they need not evaluate their operands

# An instruction or two each, with no pole.
SIMPLE = RELATIONS | _names("+ - * neg paren convert ABS MAX MERGE MIN SIGN masked")

# "guarded" is a product of factors and, last, a derivative. It is zero if one of them is, though
# another be infinite or a NaN.
# "masked" is its first operand where its second is 1, and zero where that is 0, with no branch.
OPERATIONS = BINARY | UNARY | FUNCTIONS | {"guarded", "masked"}


# How many leading arguments an intrinsic subroutine, or a function with effects, only reads.
INPUT_COUNTS = {
    **dict.fromkeys(_names("""
        CHDIR CTIME EXECUTE_COMMAND_LINE EXIT FGETC FLUSH FNUM FPUT FSTAT FTELL GETARG GETENV
        GET_COMMAND_ARGUMENT GET_ENVIRONMENT_VARIABLE GMTIME ISATTY LSTAT LTIME PERROR SLEEP SRAND
        STAT SYSTEM TTYNAM UMASK UNLINK
    """), 1),
    **dict.fromkeys(_names("ACCESS CHMOD FPUTC KILL LINK RENAME SYMLNK TRANSFER"), 2),
    **dict.fromkeys(_names("FSEEK MVBITS"), 3),
}  # fmt: skip
