"""The flags of Intel's compilers, as gfortran spells them."""

import re
from collections.abc import Iterable, Iterator

_REAL_4 = "-fno-default-real-8 -fno-default-real-16 -fno-default-double-8"
# Intel leaves DOUBLE PRECISION as it is, which -fdefault-real-8 alone does not.
_REAL_8 = "-fdefault-real-8 -fdefault-double-8"
_REAL_16 = "-fno-default-real-8 -fdefault-real-16 -fdefault-double-8"

# A flag whose value is a word of its own is written FLAG=VALUE here.
_SPELLINGS = {
    _REAL_4: "-r4 -real-size=32",
    _REAL_8: "-r8 -real-size=64 -autodouble",
    _REAL_16: "-r16 -real-size=128",
    "-fdefault-integer-8": "-i8 -integer-size=64",
    "-fno-default-integer-8": "-i4 -integer-size=32",
    "-integer-size=16": "-i2",
    "-fno-automatic": "-save -noauto -noautomatic",
    "-fautomatic": "-auto -automatic -nosave -auto-scalar",
    "-frecursive": "-recursive -assume=recursion",
    "-finit-local-zero": "-zero -init=zero",
    "-fno-init-local-zero": "-nozero -init=nozero",
    "-falign-commons": "-align=dcommons -align=qcommons -align=zcommons -align=all -align",
    "-fno-align-commons": "-noalign -align=none -align=nocommons -align=nodcommons",
    "-ffixed-line-length-72": "-72 -extend-source=72 -noextend-source",
    "-ffixed-line-length-80": "-80 -extend-source=80",
    "-ffixed-line-length-132": "-132 -extend-source=132 -extend-source",
    "-fpad-source": "-pad-source",
    "-fno-pad-source": "-nopad-source",
    "-fd-lines-as-code": "-d-lines",
    "-fd-lines-as-comments": "-nod-lines",
    "-fopenmp": "-qopenmp -openmp -fiopenmp -qopenmp-stubs",
    "-fno-openmp": "-qno-openmp -no-openmp -fno-iopenmp",
    "-fconvert=big-endian": "-convert=big_endian",
    "-fconvert=little-endian": "-convert=little_endian",
    "-fconvert=native": "-convert=native",
    "-cpp": "-fpp",
    "-nocpp": "-nofpp",
    "-fbackslash": "-assume=bscc",
    "-fno-backslash": "-assume=nobscc -nbs",
    "-ffree-form": "-free -nofixed",
    "-fonetrip": "-onetrip -1 -f66 -66",
}
_GNU = {intel: gnu.split() for gnu, names in _SPELLINGS.items() for intel in names.split()}
_KEPT = ("-double-size=128", "-align=commons", "-integer-size=16")  # gfortran has none like them

# These take a word, or several with commas between.
_WITH_VALUES = re.compile(
    r"-(align|assume|check|convert|debug|diag-\w+|double-size|extend-source|fp-model|heap-arrays"
    r"|init|integer-size|module|real-size|reentrancy|stand|warn)(?:=(.*))?"
)
_WITHOUT_MEANING = re.compile(
    r"-(a?x[A-Z].*|xhost|ipo?|no-ipo?|fast|fpe\d|fpe-all.*|(no-)?(ftz|fma|prec-div|prec-sqrt|vec)"
    r"|(no)?(traceback|fixed|warn|check|logo)|q.*|mkl.*|(shared|static)-intel|unroll.*|mp1?|C[BU]?"
    r"|ftrapuv|fp-.*|fimf-.*|parallel|standard-semantics|gen-interfaces|fpconstant|FI|vec-.*)"
)


def in_gnu_spelling(flags: Iterable[str]) -> Iterator[str]:
    """Without those that only Intel knows and that leave the meaning of the sources alone."""
    words = list(flags)[::-1]
    while words:
        word = words.pop()
        name = re.sub(r"^-\w+", lambda start: start[0].replace("_", "-"), word)  # the older way
        if word[:2] in ("-I", "-D", "-U"):
            yield word
            if len(word) == 2 and words:
                yield words.pop()
        elif found := _WITH_VALUES.fullmatch(name):
            has_word = found[2] is None and words and not words[-1].startswith("-")
            values = words.pop() if has_word else found[2] or ""
            for value in values.lower().split(","):
                yield from _with_value(f"-{found[1]}", value)
        elif name in _GNU:
            yield from _GNU[name]
        elif not _WITHOUT_MEANING.fullmatch(name):
            yield word


def _with_value(flag: str, value: str) -> list[str]:
    whole = f"{flag}={value}" if value else flag
    if whole in _GNU:
        return _GNU[whole]
    if whole in _KEPT:
        return [whole]
    return [f"-fconvert={value}"] if flag == "-convert" else []
