"""A typed Python function as a tool."""

import inspect
import json
import re
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from depute.core.calling import call
from depute.core.errors import ToolError, UsageError
from depute.core.messages import ToolSpec
from depute.core.schemas import schema_of
from depute.core.text import well_formed
from depute.core.tools import Action, Allowance, Calls, Output
from depute.tools.parameters import convert


class FunctionTool:
    """The function's name, docstring and annotations are what the model sees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        name = getattr(function, "__name__", repr(function))
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise UsageError(f"{name} cannot be a tool: it needs a name of ASCII letters, digits and `_`.")
        try:
            self._parameters = _parameters_of(function, name)
            self.spec = ToolSpec(name, inspect.getdoc(function) or "", schema_of(self._parameters))
        except (TypeError, NameError) as error:
            raise UsageError(f"{name} cannot be a tool: {error}.") from None
        self._function = function

    def prepare(self, arguments: dict[str, Any]) -> Action:
        values = msgspec.structs.asdict(convert(arguments, self._parameters, self.spec))

        async def run(_: Allowance) -> Output:
            try:
                result = await call(self._function, **values)
                text = result if isinstance(result, str) else _as_json(result)
            except ToolError:
                raise
            except Exception as error:
                raise ToolError(f"{type(error).__name__}: {error}") from error
            return Output(well_formed(text))

        return Action(Calls(), ", ".join(map(str, arguments.values())), run)


def _parameters_of(function: Callable[..., Any], name: str) -> type[msgspec.Struct]:
    hints = get_type_hints(function, include_extras=True)
    fields: list[tuple[str, Any, Any]] = []
    for parameter in inspect.signature(function).parameters.values():
        by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not by_name or parameter.name not in hints:
            raise TypeError(f"its parameter {parameter.name!r} needs a type, and must be passable by name")
        default = msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default
        fields.append((parameter.name, hints[parameter.name], default))
    return msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)


def _as_json(value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value, enc_hook=_plain), ensure_ascii=False, separators=(",", ":"))


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
