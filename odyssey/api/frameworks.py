"""A model as a function of JAX or PyTorch, neither of which is imported until it is asked for."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from odyssey.api.model import Model
from odyssey.api.operations import Function


def to_jax(model: Model, /, **others: Any) -> Callable[..., Any]:
    """A JAX function of the point, with first and second derivatives, `jit` and `vmap`.

    Other arguments and COMMON variables are given here by name, and are constants.
    """
    function = _fixed(model, others, "jax")
    from odyssey.api.jax_primitives import call

    return _named(partial(call, function), model)


def to_torch(model: Model, /, **others: Any) -> Callable[..., Any]:
    """A PyTorch function of the point, with first and second derivatives, and `torch.func`.

    Other arguments and COMMON variables are given here by name, and are constants.
    """
    function = _fixed(model, others, "torch")
    from odyssey.api.torch_functions import call

    return _named(partial(call, function), model)


def _fixed(model: Model, others: dict[str, Any], framework: str) -> Function:
    if not hasattr(model, "_function"):  # a packaged model is of a class of its own
        raise TypeError(f"to_{framework} takes a model, as `load` returns it, not {model!r}.")
    if not find_spec(framework):
        message = f"to_{framework} needs an extra: pip install {framework}"
        raise ModuleNotFoundError(message, name=framework)
    return model._function(others)


def _named(call: partial[Any], model: Model) -> Callable[..., Any]:
    def function(*point: Any) -> Any:
        return call(*point)

    function.__name__ = function.__qualname__ = str(call.args[0]).lower()
    function.__doc__ = repr(model)
    return function
