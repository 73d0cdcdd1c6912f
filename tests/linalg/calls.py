"""Calls of every routine that has a rule, written from the libraries' manuals.

A case is statements, parted by `;`. `?` is the precision, `{SY|HE}` has a word for real and one for
complex, `[S|D]` one for single and one for double, and `<...>` is one of the OPTIONS.
A letter before `:` says that only real or only complex routines are meant.
After `>` come the variables that are then read.

A, B and C are 6 by 6, U and V vectors, AL and BE scalars; P and Q are real vectors, RA and RB real
scalars, F a result. `+A(i,step)` makes three elements large and real, for a definite matrix.
"""

OPTIONS = {
    "T": ["'N'", "'t'", "'C'"],
    "T2": ["'n'", "'T'", "'c'"],
    "NT": ["'N'", "'T'"],
    "NC": ["'n'", "'{T|C}'"],
    "UL": ["'U'", "'lower'"],
    "ULA": ["'u'", "'L'", "'All'"],
    "DG": ["'N'", "'u'"],
    "LR": ["'L'", "'r'"],
    "JZ": ["'V'", "'N'"],
    "NM": ["'M'", "'1'", "'i'", "'F'", "'o'", "'E'"],
    "INC": ["1", "-2", "LD"],
    "INC0": ["1", "-2", "0", "LD"],
    "BE": ["BE", "ZERO", "ONE"],
    "AL": ["AL", "ZERO"],
    "RHS": ["1", "2", "5"],
    "MN": ["4,3", "3,4", "3,3"],
    "IT": ["1", "2", "3"],
}

_W = "WK,LW,INFO"
_RW = "WK,LW,{|RW,}INFO"
_DW = "WK,LW,{|RW,500,}IW,200,INFO"
_DEFINITE = "+A(1,7)"


def _band(uplo, rest):
    """Of a definite matrix with one diagonal beside the main one."""
    return f"+A({2 if uplo == 'U' else 1},6); " + rest.replace("<UL>", f"'{uplo}'")


def _packed(uplo, rest):
    places = (1, 3, 6) if uplo == "U" else (1, 4, 6)
    return "".join(f"+A({k},0); " for k in places) + rest.replace("<UL>", f"'{uplo}'")


LEVEL_1 = [
    "?SWAP(3,U,<INC>,V,-1) > U V",
    "?SWAP(3,A(1,1),LD,A(K1,1),LD); ?SWAP(3,A(2,1),LD,A(4,2),LD) > A",
    "?SCAL(3,<AL>,U,<INC0>) > U",
    "z: {|CSSCAL}(3,RA,U,2) > U",
    "?COPY(3,U,<INC0>,V,-2); ?COPY(3,AL,0,V(2),2) > V",
    "?COPY(2,U(3),1,U,1); ?COPY(3,V,1,V(K1),1) > U V",
    "?AXPY(3,<AL>,U,<INC0>,V,2) > V",
    "?AXPY(3,A(1,2),A(2,1),1,A(2,2),1); ?AXPY(K0,AL,U,1,V,1) > A V",
    "d: ?AXPY(3,AL,U,1,U(K1),1); ?SCAL(2,V(3),V,1) > U V",
    "F = ?DOT{|U}(3,U,<INC0>,V,-1) + ?DOT{|C}(3,U,1,U,2) > F",
    "d: F = [DSDOT|DDOT](3,U,2,V,1) + [SDSDOT(3,AL,|AL + DDOT(3,]U,1,V,-1) > F",
    "RA = {?|#?}NRM2(3,U,2) + {?|#?}NRM2(K0,U,1) > RA",
    "RA = {?|#?}ASUM(3,U,<INC0>); F = U(I?AMAX(4,U,1)) > RA F",
    "z: RA = #CABS1(AL) > RA",
    "?ROT(3,U,<INC>,V,2,RA,AL) > U V",
    "z: {|CSROT}(3,U,1,V,-2,RA,RB) > U V",
    "?ROTG(AL,BE,RA,F); ?ROTG(U(2),U(1),RB,V(1)) > AL BE RA RB F U V",
    *(f"d: P(1)={flag}; ?ROTM(3,U,<INC>,V,1,P) > U V" for flag in (-2, -1, 0, 1)),
    *(
        f"d: RA=(2+RA)*{a}; RB=(2+RB)*{b}; ?ROTMG(RA,RB,AL,BE,P); ?ROTM(2,U,1,V,1,P) > RA RB AL U V"
        for a, b in (("9", "1"), ("1", "9"), ("1E-9", "1"), ("1", "1E-9"))
    ),
]
LEVEL_2 = [
    "?GEMV(<T>,3,2,AL,A,LD,U,<INC>,<BE>,V,-1) > V",
    "?GEMV('N',3,K0,AL,A,LD,U,1,BE,V,1); ?GEMV('T',2,2,AL,A,LD,A(1,3),1,BE,A(4,1),LD) > A V",
    "?GBMV(<T>,4,3,1,2,AL,A,LD,U,<INC>,BE,V,1) > V",
    "?{SY|HE}MV(<UL>,3,<AL>,A,LD,U,<INC>,BE,V,1) > V",
    "?{SB|HB}MV(<UL>,4,2,AL,A,LD,U,-1,<BE>,V,2) > V",
    "?{SP|HP}MV(<UL>,3,AL,A,U,1,BE,V,<INC>) > V",
    "?TRMV(<UL>,<T>,<DG>,3,A,LD,U,<INC>) > U",
    "?TBMV(<UL>,<T>,<DG>,4,2,A,LD,U,-2) > U",
    "?TPMV(<UL>,<T>,<DG>,3,A,U,1) > U",
    f"{_DEFINITE}; ?TRSV(<UL>,<T>,<DG>,3,A,LD,U,<INC>) > U",
    *(_band(u, "?TBSV(<UL>,<T>,<DG>,3,1,A,LD,U,2) > U") for u in "UL"),
    *(_packed(u, "?TPSV(<UL>,<T>,<DG>,3,A,U,-1) > U") for u in "UL"),
    "?GER{|U}(3,2,AL,U,<INC>,V,1,A,LD); ?GER{|C}(2,2,BE,A(2,1),1,A(1,2),LD,A(2,2),LD) > A",
    "?{SY|HE}R(<UL>,3,RA,U,<INC>,A,LD) > A",
    "?{SP|HP}R(<UL>,3,RA,U,-1,A) > A",
    "?{SY|HE}R2(<UL>,3,AL,U,<INC>,V,1,A,LD) > A",
    "?{SP|HP}R2(<UL>,3,AL,U,1,V,2,A) > A",
]
LEVEL_3 = [
    "?GEMM(<T>,<T2>,3,2,4,AL,A,LD,B,LD,BE,C,LD) > C",
    "?GEMM('N','T',3,3,2,<AL>,A,LD,A,LD,<BE>,A(4,4),LD); ?GEMM('N','N',2,2,K0,AL,A,LD,B,LD,BE,C,LD)"
    " > A C",
    "C(1,1)=RUBBISH; ?GEMM('N','N',2,2,2,AL,A,LD,B,LD,ZERO*K0,C,LD) > C",
    "A(1,2)=RUBBISH; ?TRSM('L','U','N','N',2,2,ZERO,A,LD,B,LD) > B",
    "?SYMM(<LR>,<UL>,3,<RHS>,AL,A,LD,B,LD,BE,C,LD) > C",
    "z: ?HEMM(<LR>,<UL>,3,<RHS>,AL,A,LD,B,LD,BE,C,LD) > C",
    "?SYRK(<UL>,<NT>,3,2,AL,A,LD,<BE>,C,LD) > C",
    "z: ?HERK(<UL>,<NC>,3,2,RA,A,LD,RB,C,LD) > C",
    "?SYR2K(<UL>,<NT>,3,2,AL,A,LD,B,LD,BE,C,LD) > C",
    "z: ?HER2K(<UL>,<NC>,3,2,AL,A,LD,B,LD,RB,C,LD) > C",
    "?TRMM(<LR>,<UL>,<T>,<DG>,3,5,AL,A,LD,B,LD) > B",
    f"{_DEFINITE}; A(4,4)=3; A(5,5)=2; ?TRSM(<LR>,<UL>,<T>,<DG>,3,5,AL,A,LD,B,LD) > B",
]
SYSTEMS = [
    "?GETRF(<MN>,A,LD,IP,INFO) > A",
    "?GETF2(3,3,A,LD,IP,INFO); ?GETRS(<T>,3,<RHS>,A,LD,IP,B,LD,INFO) > A B",
    "?GETRF2(3,3,A,LD,IP,INFO); ?GETRS(<T>,3,2,A,LD,IP,B,LD,INFO) > B",
    "?GESV(3,<RHS>,A,LD,IP,B,LD,INFO) > A B",
    f"?GETRF(3,3,A,LD,IP,INFO); ?GETRI(3,A,LD,IP,{_W}) > A",
    "?GBTRF(5,4,2,1,A,LD,IP,INFO); A(1,1)=0 > A",
    "?GBTRF(5,5,2,1,A,LD,IP,INFO); ?GBTRS(<T>,5,2,1,2,A,LD,IP,B,LD,INFO) > B",
    "?GBSV(5,1,2,2,A,LD,IP,B,LD,INFO) > A B",
    "?GTTRF(5,A,A(1,2),A(1,3),U,IP,INFO); ?GTTRS(<T>,5,2,A,A(1,2),A(1,3),U,IP,B,LD,INFO) > A B U",
    "?GTSV(5,2,U,V,A,B,LD,INFO) > U V A B",
    f"{_DEFINITE}; ?POTRF(<UL>,3,A,LD,INFO); ?POTRS(<UL>,3,<RHS>,A,LD,B,LD,INFO) > A B",
    f"{_DEFINITE}; ?POTRF2(<UL>,3,A,LD,INFO); ?POTRS(<UL>,3,2,A,LD,B,LD,INFO) > B",
    f"{_DEFINITE}; ?POSV(<UL>,3,<RHS>,A,LD,B,LD,INFO) > A B",
    f"{_DEFINITE}; ?POTF2(<UL>,3,A,LD,INFO); ?POTRI(<UL>,3,A,LD,INFO) > A",
    *(
        form(uplo, rest)
        for uplo in "UL"
        for form, rest in (
            (_band, "?PBTRF(<UL>,3,1,A,LD,INFO); ?PBTRS(<UL>,3,1,2,A,LD,B,LD,INFO) > A B"),
            (_band, "?PBSV(<UL>,3,1,2,A,LD,B,LD,INFO) > A B"),
            (_band, "?TBTRS(<UL>,<T>,'N',3,1,2,A,LD,B,LD,INFO) > B"),
            (
                _packed,
                "?PPTRF(<UL>,3,A,INFO); ?PPTRS(<UL>,3,2,A,B,LD,INFO); ?PPTRI(<UL>,3,A,INFO) > A B",
            ),
            (_packed, "?PPSV(<UL>,3,2,A,B,LD,INFO) > A B"),
            (_packed, "?TPTRS(<UL>,'C',<DG>,3,2,A,B,LD,INFO); ?TPTRI(<UL>,<DG>,3,A,INFO) > A B"),
        )
    ),
    "+P(1,1); ?PTTRF(3,P,U,INFO); ?PTTRS({|<UL>,}3,2,P,U,B,LD,INFO) > P U B",
    "+P(1,1); ?PTSV(3,2,P,U,B,LD,INFO) > P U B",
    *(
        f"A(1,1)=A(1,1)/9; A(3,3)=A(3,3)/9; A(6,6)=A(6,6)/9; {rest}".replace("%", kind)
        for kind in ("SY", "{SY|HE}")
        for rest in (
            f"?%TRF(<UL>,6,A,LD,IP,{_W}); ?%TRS(<UL>,6,2,A,LD,IP,B,LD,INFO) > A B",
            f"?%TRF(<UL>,6,A,LD,IP,{_W}); ?%TRI(<UL>,6,A,LD,IP,WK,INFO) > A",
            f"?%SV(<UL>,6,1,A,LD,IP,B,LD,{_W}) > A B",
        )
    ),
    *(
        rest.replace("%", kind)
        for kind in ("SP", "{SP|HP}")
        for rest in (
            "?%TRF(<UL>,4,A,IP,INFO); ?%TRS(<UL>,4,1,A,IP,B,LD,INFO);"
            " ?%TRI(<UL>,4,A,IP,WK,INFO) > A B",
            "?%SV(<UL>,4,1,A,IP,B,LD,INFO) > A B",
        )
    ),
    f"{_DEFINITE}; ?TRTRI(<UL>,<DG>,3,A,LD,INFO) > A",
    *(  # OpenBLAS takes only capitals here
        f"{_DEFINITE}; ?TRTRS({letters},3,2,A,LD,B,LD,INFO) > B"
        for letters in ("'U','N','N'", "'L','T','U'", "'U','C','N'")
    ),
]
ORTHOGONAL = [
    f"?GEQRF(<MN>,A,LD,U,{_W}) > A U",
    f"?GELQF(<MN>,A,LD,U,{_W}) > A U",
    f"IP(1)=0; IP(2)=0; IP(3)=0; ?GEQP3(4,3,A,LD,IP,U,{_RW}) > A U",
    f"?{{OR|UN}}GQR(4,3,2,A,LD,U,{_W}); ?{{OR|UN}}GLQ(3,4,2,B,LD,U,{_W}) > A B",
    f"?{{OR|UN}}MQR(<LR>,<NC>,4,3,2,A,LD,U,C,LD,{_W}) > C",
    f"?{{OR|UN}}MLQ(<LR>,<NC>,4,3,2,A,LD,U,C,LD,{_W}) > C",
    f"?GELS(<NC>,<MN>,2,A,LD,B,LD,{_W}) > A B",
    f"?GELSS(<MN>,1,A,LD,B,LD,P,-RONE,K,{_RW}); B(4,1)=0 > B P",
    "?GELSD(4,3,1,A,LD,B,LD,P,-RONE,K,WK,LW,{|RW,}IW,INFO); B(4,1)=0 > B P",
    f"IP(1)=0; IP(2)=0; IP(3)=0; ?GELSY(4,3,1,A,LD,B,LD,IP,RONE/1E4,K,{_RW}); B(4,1)=0 > B",
]
_SOME = "4,A,LD,-RONE,RONE,2,3,RONE*0,K,P,C,LD"
SPECTRA = [
    f"?{{SY|HE}}EV('V',<UL>,4,A,LD,P,WK,-1,{{|RW,}}INFO);"
    f" ?{{SY|HE}}EV('V',<UL>,4,A,LD,P,{_RW}) > A P",
    f"?{{SY|HE}}EV('N',<UL>,4,A,LD,P,{_RW}) > P",
    f"?{{SY|HE}}EVD('v',<UL>,3,A,LD,P,WK,-K1,{{|RW,500,}}IW,200,INFO);"
    f" ?{{SY|HE}}EVD('v',<UL>,3,A,LD,P,{_DW}) > A P",
    "?{SP|HP}EV(<JZ>,<UL>,3,A,P,C,LD,WK,{|RW,}INFO) > C P",
    "?{SB|HB}EV(<JZ>,<UL>,4,2,A,LD,P,C,LD,WK,{|RW,}INFO) > C P",
    "d: ?STEV(<JZ>,4,U,V,C,LD,WK,INFO) > U C",
    f"?{{SY|HE}}EVR('V','A',<UL>,{_SOME},IP,{_DW}); F=C(1,2)*C(3,2) > P F",
    f"?{{SY|HE}}EVX('V','I',<UL>,{_SOME},WK,LW,{{|RW,}}IW,IP,INFO); P(3)=0; P(4)=0 > P C",
    f"?{{SY|HE}}EVX('N','V','L',{_SOME},WK,LW,{{|RW,}}IW,IP,INFO); RA=P(1) > RA",
    f"+B(1,7); ?{{SY|HE}}GV(<IT>,'V',<UL>,3,A,LD,B,LD,P,{_RW}) > A B P",
    f"+B(1,7); ?{{SY|HE}}GVD(1,'N','U',3,A,LD,B,LD,P,{_DW}) > P",
    *(
        f"?GESVD('{u}','{v}',<MN>,A,LD,P,B,LD,C,LD,{_RW}) > P B C"
        for u, v in ("SS", "NN", "SN", "NS")
    ),
    f"?GESVD('O','S',4,3,A,LD,P,B,LD,C,LD,{_RW}) > P A C",
    f"?GESVD('N','O',3,4,A,LD,P,B,LD,C,LD,{_RW}) > P A",
    f"?GESVD('S','S',2,6,A,LD,P,B,LD,C,LD,{_RW}) > P B C",
    f"d: ?GESVD('A','A',<MN>,A,LD,P,B,LD,C,LD,{_RW}) > P B C",
    "?GESDD('O',<MN>,A,LD,P,B,LD,C,LD,WK,LW,{|RW,}IW,INFO) > P A B C",
    "?GESDD('A',3,3,A,LD,P,B,LD,C,LD,WK,LW,{|RW,}IW,INFO) > P B C",
]
AUXILIARIES = [
    "RA = ?LANGE(<NM>,4,3,A,LD,RW) + ?LANGB(<NM>,4,1,2,A,LD,RW) > RA",
    "RA = ?LANSY(<NM>,<UL>,3,A,LD,RW) + ?LAN{SY|HE}(<NM>,<UL>,4,B,LD,RW) > RA",
    "RA = ?LANSP('1',<UL>,3,A,RW) + ?LAN{SP|HP}('F',<UL>,3,A,RW) > RA",
    "RA = ?LANSB('I',<UL>,4,1,A,LD,RW) + ?LAN{SB|HB}('F',<UL>,4,2,A,LD,RW) > RA",
    "RA = ?LANTR(<NM>,<UL>,<DG>,3,3,A,LD,RW) > RA",
    "?LACPY(<ULA>,<MN>,A,LD,B,LD); ?LASET(<ULA>,<MN>,AL,BE,C,LD) > B C",
    "?LASCL('G',0,0,RA,RB,2,3,A,LD,INFO); ?LASCL(<UL>,0,0,RA,RB,3,3,B,LD,INFO) > A B",
    "IP(2)=4; IP(3)=4; ?LASWP(3,A,LD,2,3,IP,1); ?LASWP(3,B,LD,2,3,IP,-1) > A B",
    "z: ?LACGV(3,U,<INC>) > U",
    "?GECON('1',3,A,LD,RA**2,RB,WK,{IW|RW},INFO); IF (RB.GE.0) F=F*AL*#LAMCH('Base') > F",
    "IF (LSAME('a','A')) F=F*AL*MIN(1,ILAENV(1,'DGETRF',' ',3,3,-1,-1)) > F",
    "?POCON('U',3,A,LD,RA**2,RB,WK,{IW|RW},INFO); IF (RB.GE.0) F=F*AL > F",
]
SMALL = [
    "?GTSV(1,1,U,V,A,B,LD,INFO); ?GTSV(2,1,U,V,A,C,LD,INFO) > B C V",
    f"?{{SY|HE}}EV('V','U',1,A,LD,P,{_RW}); ?GESVD('S','S',3,1,B,LD,Q,C,LD,U,1,{_RW}) > A P Q C U",
    f"?GESV(K0,1,A,LD,IP,B,LD,INFO); ?POTRF('L',K0,A,LD,INFO); ?GEQRF(3,K0,A,LD,U,{_W}) > A B",
    f"?GELS('N',3,1,K1,A,LD,B,LD,{_W}); ?GELS('N',K0,2,1,A,LD,C,LD,{_W}) > B C",
]
CASES = [*LEVEL_1, *LEVEL_2, *LEVEL_3, *SYSTEMS, *ORTHOGONAL, *SPECTRA, *AUXILIARIES, *SMALL]
