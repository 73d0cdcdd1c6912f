"""The preprocessor, against `gfortran -cpp -E`. ODYSSEY_SEEDS=1:50 runs other seeds."""

import os
import re
from contextlib import suppress
from random import Random

import pytest

from odyssey.diagnostics import SourceError
from odyssey.frontend import Options, read
from odyssey.frontend.source.file_log import FileLog
from odyssey.frontend.source.predefined import COMPUTED, PREDEFINED, is_assumed
from odyssey.frontend.source.preprocess import Preprocessor
from tests.harness import gfortran

SEEDS = os.environ.get("ODYSSEY_SEEDS", "0:1")

NAMES = ("A", "B", "AB", "C", "D0", "U", "F", "G", "x", "y")
MARKS = (*"  +*/,()'\"\\#!&1.", "//", "##", "/**/", "/* it's */", "/* a\nb */", "\\\n", "\\ \n")
NUMBERS = (
    *("0", "1", "2", "3", "7", "64", "010", "0x1F", "0b11", "1u", "2UL", "5ll", "-1", "-7", "A"),
    *("9223372036854775807", "0xFFFFFFFFFFFFFFFF", "defined A", "defined ( B )", "G(A)", "AB"),
    *("B", "F(2)"),
)
OPERATORS = (*"+-*/%<>&|^,", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||")


def text(random, depth=2):
    def piece():
        inner = [text(random, depth - 1) for _ in range(2)] if depth else ["x", "1"]
        calls = (f"F({inner[0]})", f"G ({inner[0]},\n{inner[1]})", f"G({inner[0]},y)", "__LINE__")
        strings = (f"'{inner[0]}'", f'"{inner[1]}"')
        return random.choice(random.choices([NAMES, MARKS, calls, strings], [5, 5, 2, 1])[0])

    return "".join(piece() for _ in range(random.randrange(5)))


def text_case(random):
    heads = random.sample(["A", "B", "AB", "C", "D0", "F(x)", "G( x,y )"], 4)
    lines = [f"#define {head} {text(random, 1).replace(',' + chr(10), ',')}" for head in heads]
    lines += [random.choice(["      ", "C ", "     &", ""]) + text(random) for _ in range(3)]
    if random.random() < 0.3:
        lines.insert(-1, random.choice(["#line 70", '# 9 "b.F"', "#undef A", "# /* */", " #else"]))
    if random.random() < 0.3:
        test = random.choice(["elifdef A", "elifndef B", "else", "elif defined C"])
        lines[-2:] = ["#ifdef/**/AB", lines[-2], f"#{test}", lines[-1], "end", "#endif"]
    return lines


def number(random, depth):
    if not depth or random.random() < 0.2:
        return random.choice(NUMBERS)
    a, b, c = (number(random, depth - 1) for _ in range(3))
    binary = f"{a} {random.choice(OPERATORS)} {b}"
    unary = f"{random.choice('-+~!')} {a}"
    return random.choice([binary, binary, f"({binary})", unary, f"{a} ? {b} : {c}"])


def condition_case(random):
    lines = ["#define A 3", "#define AB defined(A)", "#define F(x) x+1", "#define G(x) defined x"]
    value = number(random, 3)
    for test in (value, f"({value}) < 0", f"({value}) % 3 == 1", f"({value}) & 4"):
        lines += [f"#if {test}", "yes", "#else", "no", "#endif"]
    return lines


def ours(path, **options):
    cards = Preprocessor(Options(**options), FileLog()).cards(path)
    return significant(card.text for card in cards)


def significant(lines):
    """Without blank lines and line markers, and with comments cut to their mark."""
    kept = [line for line in lines if line.strip() and not re.match(r'# \d+ "', line)]
    return [re.sub(r"^[Cc*!].*", "C", line) for line in kept]


@pytest.mark.parametrize("seed", range(*map(int, SEEDS.split(":"))))
@pytest.mark.parametrize("case", [text_case, condition_case])
def test_random_files_read_as_gfortran_reads_them(case, seed, tmp_path):
    random, accepted = Random(seed), {}
    for index in range(400):
        (path := tmp_path / f"{index}.h").write_text("\n".join([*case(random), "end\n"]))
        with suppress(SourceError):
            accepted[path] = ours(path)
    assert len(accepted) > 150
    forget = "".join(f"#undef {name}\n" for name in NAMES)
    (tmp_path / "all.F").write_text("".join(f'{forget}#include "{p}"\n@\n' for p in accepted))
    parts = gfortran(tmp_path, "-E", "-w", "all.F").split("\n@\n")[:-1]
    for (path, found), theirs in zip(accepted.items(), parts, strict=True):
        assert found == significant(theirs.split("\n")), path.read_text()


def test_character_constants_have_their_codes(tmp_path):
    """gfortran 12 crashes on these, but cpp as a program of its own does not."""
    codes = {"a": 97, r"\n": 10, r"\101": 65, r"\x41": 65, r"\'": 39, "ab": 0x6162}
    tests = "".join(f"#if '{text}' == {code}\nyes\n#endif\n" for text, code in codes.items())
    (tmp_path / "a.F").write_text(tests)
    assert ours(tmp_path / "a.F") == ["yes"] * len(codes)


HEADERS = {
    "a.F": (
        '#include "one.h"\n#include <one.h>\n#include "sub/two.h"\n#include "sub/two.h"\n'
        "#define ANGLED <h.h>\n#define h wrong\n#include ANGLED\n"
        '#define QUOTED(x) "x.h"\n#include QUOTED(one) /* a remark */\n'
        ' __FILE__\n#line 7 "b.F"\n __FILE__ __LINE__ GIVEN(2) EMPTY ONE\n'
    ),
    "one.h": " beside the source\n",
    "sub/two.h": '#pragma once\n#include "one.h"\n#include "h.h"\n __FILE__\n',
    "sub/one.h": " beside the header\n",
    "first/one.h": " in the first folder\n",
    "second/one.h": " in the second folder\n",
    "second/h.h": " only in the second folder",
}


def test_headers_are_found_where_gfortran_finds_them(tmp_path):
    for name, content in HEADERS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    folders, defines = (tmp_path / "first", tmp_path / "second"), ("GIVEN(x)=x*x", "EMPTY=", "ONE")
    flags = [*(f"-I{folder}" for folder in folders), *(f"-D{define}" for define in defines)]
    theirs = gfortran(tmp_path, "-E", *flags, tmp_path / "a.F").split("\n")
    assert ours(tmp_path / "a.F", include_dirs=folders, defines=defines) == significant(theirs)


def test_each_macro_of_gfortran_has_its_value_or_a_warning(tmp_path):
    (tmp_path / "a.F").write_text("\n")
    listed = gfortran(tmp_path, "-E", "-dM", "-O2", "-ffast-math", "a.F")
    theirs = dict(re.findall(r"#define (\w+) (.*)", listed))
    for name in (theirs.keys() | PREDEFINED.keys()) - COMPUTED.keys():
        if not is_assumed(name, macro := PREDEFINED.get(name), needs_value=True):
            assert macro and macro.pieces == (theirs[name],), name


@pytest.mark.parametrize(
    ("test", "defines", "is_warned"),
    [
        ("if __GNUC__ > 4", (), True),
        ("if __GNUC__ > 4", ("__GNUC__=14",), False),
        ("ifdef __GNUC__", (), False),
        ("ifdef __OPTIMIZE__", (), True),
        ("if defined __LP64__", (), True),
        ("ifdef __linux__", (), False),
    ],
)
def test_an_assumed_macro_is_warned_of_in_any_unit(test, defines, is_warned, tmp_path):
    units = "".join(f"      SUBROUTINE {name}\nC     __VERSION__\n      END\n" for name in "AB")
    (tmp_path / "a.F").write_text(f"#{test}\n#endif\n{units}")
    found = read([tmp_path], Options(defines=defines), ["B"]).diagnostics
    assert [(d.code, d.position.line) for d in found] == [("assumed-macro", 1)] * is_warned
