"""A solution as a function that JAX can trace."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from pdedsl.diagnostics import SpecError
from pdedsl.results.findings import with_wholes
from pdedsl.results.solution import Solution


def jax_function(solution: Solution) -> Callable[..., Any]:
    names = [coordinate.name for coordinate in solution.coordinates]
    zeroth = (0,) * len(names)

    def function(*positional: Any, **named: Any) -> Any:
        if not jax.config.read("jax_enable_x64"):
            raise SpecError(
                "this function needs float64: a network's terms cancel so far that float32 can lose most digits",
                'call it inside `with jax.enable_x64(True):`, or first run `jax.config.update("jax_enable_x64", True)`',
            )
        if len(positional) + len(named) != len(names) or set(named) != set(names[len(positional) :]):
            raise SpecError("this function takes each coordinate once", f"call it as `f({', '.join(names)})`")
        given = [*positional, *(named[name] for name in names[len(positional) :])]
        rows = jnp.broadcast_arrays(*(jnp.asarray(each, float) for each in given))
        with jax.ensure_compile_time_eval():  # A separable network unpacks its parameters on the host.
            field = solution.field_in(jnp)
        outputs = field(jnp.stack([row.ravel() for row in rows]), [zeroth])[zeroth]
        parts = with_wholes(dict(zip(solution.arguments, outputs, strict=True)), solution.findings.wholes)
        values = {name: parts[name].reshape(rows[0].shape) for name in solution.unknowns}
        return values if len(values) > 1 else values[solution.unknowns[0]]

    return function
