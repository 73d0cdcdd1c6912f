"""Why each kind of warning or note matters. docs/diagnostics.md has examples, and the errors."""

WHY = {
    "aliased-arguments": (
        "Fortran lets a compiler assume that a written argument shares storage with no other "
        "name, and a derivative made on that assumption is wrong."
    ),
    "file-dependency": (
        "Data that goes out to a file and comes back carries a dependence that no variable shows."
    ),
    "implicit-aliasing": (
        "A routine that runs past the end of an array reads or writes its neighbours in storage, "
        "which then need derivatives too."
    ),
    "missing-source": "What a routine without source reads and writes can only be assumed.",
    "overwritten-input": (
        "An input that is overwritten before it is read affects nothing, so every derivative "
        "with respect to it is zero."
    ),
    "unknown-size": "A derivative cannot be stored or zeroed without the extent of its array.",
    "used-size": "Only the part of an array that is used has to be copied and zeroed.",
}
