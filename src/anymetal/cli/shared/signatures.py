"""Lets verbs share options. Typer reads them from a function's signature, so these make one up."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Verb = Callable[..., None]


def takes_fields_of(options: type, come_first: bool) -> Callable[[Verb], Verb]:
    """Shows typer the fields of a dataclass in place of a verb's first parameter."""

    def decorate(verb: Verb) -> Verb:
        shared = inspect.signature(options).parameters
        own = list(inspect.signature(verb).parameters.values())[1:]

        @functools.wraps(verb)
        def command(**values: Any) -> None:
            verb(options(**{name: values.pop(name) for name in shared}), **values)

        return with_parameters(command, [*shared.values(), *own] if come_first else [*own, *shared.values()])

    return decorate


def with_parameters(command: Verb, parameters: list[inspect.Parameter]) -> Verb:
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
