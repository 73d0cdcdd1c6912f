"""Free form, from the fixed form that the rest of this package prints."""

import re

_COMMENT = re.compile(r"(?m)^C")
_CONTINUATION = re.compile(r"\n(     |![A-Z$]{4})&")


def as_free_form(text: str) -> str:
    """A line that is continued gets its `&`, and the next one keeps its own."""
    return _CONTINUATION.sub(r"&\n\1&", _COMMENT.sub("!", text))
