"""How large and how deep a spec may be."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pdedsl.diagnostics import Source, Span, SpecError

MAX_CHARACTERS = 100_000
MAX_NESTING = 200
MAX_TREE_DEPTH = 6 * MAX_NESTING
"""One level of brackets can hold a sum, a product, a sign, a power and a call."""
MAX_DERIVATIVE_ORDER = 8

_FRAMES = 12_000
_recursion_lock = threading.RLock()


def too_deep(span: Span | None = None) -> SpecError:
    return SpecError(
        f"this is nested more deeply than the limit of {MAX_NESTING} levels", "write it with fewer levels", span
    )


def order_too_high(span: Span | None = None) -> SpecError:
    return SpecError(
        f"the order of this derivative is above the limit of {MAX_DERIVATIVE_ORDER}",
        "make a lower derivative an unknown of its own, with an equation that says so",
        span,
    )


@contextmanager
def room_to_recurse(source: Source) -> Iterator[None]:
    """Let recursive code, ours and SymPy's, walk the deepest expression that the limits allow."""
    with _recursion_lock:  # The recursion limit is shared by all threads.
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(max(before, _FRAMES))
        try:
            yield
        except RecursionError:
            raise too_deep(Span(source, 0, 0)) from None
        finally:
            sys.setrecursionlimit(before)
