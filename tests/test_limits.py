"""Sources that could take without end are refused at once, or take time in proportion."""

import pytest
from harness import fixed_form
from internals import Request, generate

from odyssey.diagnostics import SourceError
from odyssey.frontend import read


def routine(*lines, header="SUBROUTINE F(X,Y)"):
    return fixed_form("\n".join([header, *lines, "END"]))


def cotangent(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    program = read([folder / next(iter(files))], heads=["F"]).program
    *_, text = generate(program, Request("F", ("x",), ("y",), "cotangent")).files.values()
    return text


def layers_of_procedures(count):
    names = [f"P{k}" for k in range(count)]
    text = routine("EXTERNAL A", f"CALL G0({','.join('A' * count)})")
    for k in range(count + 1):
        calls = [f"CALL G{k + 1}({','.join([*names[:k], p, *names[k + 1 :]])})" for p in "AB"]
        header = f"SUBROUTINE G{k}({','.join(names)})"
        text += routine(f"EXTERNAL A,B,{','.join(names)}", *calls * (k < count), header=header)
    return text


HEADERS = {f"{n}.h": f'#include "{n + 1}.h"\n' * 2 for n in range(40)} | {"40.h": ""}
REFUSED = {
    "#include lines": {"a.F": '#include "0.h"\n' + routine(), **HEADERS},
    "characters": {"a.F": "#define D(x) x x x x x x x x\n" + routine(f"Y={'D(' * 12}X{')' * 12}")},
    "levels": {"a.F": "#define D(x) D(x)\n" + routine("Y=D(X)")},
    "statement functions": {
        "a.f": routine("G0(T)=T*T", *(f"G{n + 1}(T)=G{n}(G{n}(T))" for n in range(40)), "Y=G40(X)")
    },
    "PARAMETERs": {
        "a.f": routine(
            "PARAMETER (K0=1)", *(f"PARAMETER (K{n + 1}=K{n})" for n in range(1000)), "Y=K1000"
        )
    },
    "entries": {"a.f": routine(*(f"ENTRY E{n}\nY=X" for n in range(800)))},
    "implied DOs": {
        "a.f": routine(
            "REAL W(30000,30000)", "DATA ((W(I,J),I=1,J),J=1,30000),K/450015001*0/", "K=K+W(1,1)"
        )
    },
    "copies": {"a.f": layers_of_procedures(10)},
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_would_grow_without_end_is_refused(words, tmp_path):
    with pytest.raises(SourceError, match=rf"\.[fFh]:\d+: .*{words}") as raised:
        cotangent(tmp_path, REFUSED[words])
    assert raised.value.diagnostic.code == "too-large"


BRIEF = {
    "parameters": [
        "PARAMETER (K0=1)",
        *(f"PARAMETER (K{n + 1}=K{n}*K{n})" for n in range(40)),
        "DIMENSION W(K40)",
        "W(1)=X*X",
        "Y=W(1)",
    ],
    "powers": ["PARAMETER (K=((9**999)**999)**999, L=ISHFT(1,2000000000))", "Y=X**K+X**L"],
    "squares": ["A=1.0000001D0", *["A=A*A"] * 40, "Y=X*A"],
    "data": [
        "DIMENSION W(9000,9000)",
        "DATA ((W(I,J),I=1,9000),J=1,9000),K/81000000*1D0,0/",
        "K=K+1",
        "Y=X*W(K,1)",
    ],
}


@pytest.mark.parametrize("name", BRIEF)
def test_what_is_brief_in_the_source_stays_brief(name, tmp_path):
    assert len(cotangent(tmp_path, {"a.f": routine(*BRIEF[name])})) < 10_000
