"""Why each kind of warning or note matters. docs/diagnostics.md has examples, and the errors."""

WHY = {
    "aliased-arguments": (
        "A derivative that took the two for separate variables would miss what passes between them."
    ),
    "argument-count": "What such a call does depends on the compiler.",
    "argument-type": "The callee takes the bits of one type for another, which has no derivative.",
    "assumed-macro": "If your compiler gives it another value, it compiles other code than this.",
    "common-padding": "Compilers differ in this, and so in which variables are the same.",
    "constant-output": "Often an input is missing from --wrt, or the head is not the one meant.",
    "duplicate-routine": "Which definition the program runs depends on how it is linked.",
    "extreme-scale": "A derivative that is too small for its type becomes zero.",
    "file-dependency": (
        "Data that goes out to a file and comes back carries a dependence that no variable shows."
    ),
    "ignored-directive": "If your build preprocesses this file, it compiles other code than this.",
    "implicit-aliasing": (
        "What lies past the end of the array is read or written too, so it needs derivatives."
    ),
    "iterated-derivative": "Derivatives may not have converged when the values have.",
    "lost-derivative": "A dependence that the derivative does not follow makes it wrong.",
    "missing-source": "What a routine without source reads and writes can only be assumed.",
    "openmp": "With OpenMP and without it, the same text can be two different programs.",
    "other-arguments": "Fortran links a call with the wrong arguments, and says nothing.",
    "not-replayable": "A loop that cannot be run again keeps its whole tape, whatever the limit.",
    "overwritten-input": "The value that the caller gives it affects nothing.",
    "repeated-output": "Odyssey cannot silence code that it does not generate with its caller.",
    "replacement": "With the original file, the derived head does not compile.",
    "possible-jump": "Bounds on the slope say nothing of the change across a jump.",
    "possible-kink": "Bounds on second derivatives say nothing of the change of slope at a kink.",
    "possible-singularity": "The routine may not be defined, or not continuous, all over the box.",
    "saved-state": "The result depends on earlier calls, and not only on the inputs.",
    "side-effect": "The compiler chooses the order within a statement, and so the result.",
    "skipped-branch": "A branch for one exact value can have the right value and the wrong slope.",
    "stale-derivative": "What an earlier call has left counts as a constant, with no derivative.",
    "storage-type": "The bits of one real type, taken for another, have no derivative.",
    "truncated-line": "A statement that is cut short often still compiles, with another meaning.",
    "unchecked-subscript": "Past its array, a subscript reaches storage that is taken to be apart.",
    "uninitialised": "Old programs often count on a local to keep its value between calls.",
    "unknown-size": "A derivative cannot be stored or zeroed without the extent of its array.",
    "unreadable-file": "Routines that the file may define are not seen.",
    "unsupported": "Odyssey cannot tell what this code does.",
    "used-size": "Only the part of an array that is used has to be copied and zeroed.",
}
