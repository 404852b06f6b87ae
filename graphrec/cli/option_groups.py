"""Groups of flags that are derived from declared options and shared between commands.

A command lists its groups, and reads their values from the context:

    @app.command(cls=with_options(RANKER_FLAGS, *SOURCE_FLAGS))
    def recommend(context: typer.Context, user: UserArgument) -> None:
        open_recommender(context).recommend(user, **RANKER_FLAGS.get_values(context))
"""

from collections.abc import Iterable
from dataclasses import make_dataclass
from functools import cached_property
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from graphrec.runtime.options import OptionSpec

_REPEATABLE_HINT = "May be repeated."


class OptionGroup:
    """One flag for each of `options`.

    `name` prefixes the parameter names, so that `--user` cannot collide with an argument USER.
    """

    def __init__(self, name: str, options: Iterable[OptionSpec]) -> None:
        self._options = {f"{name}_group_{option.name}": option for option in options}

    @cached_property
    def parameters(self) -> list[Any]:
        """The click parameters, which typer builds from a generated dataclass."""
        fields = [(key, build_annotation(option), None) for key, option in self._options.items()]
        app = typer.Typer(add_completion=False)
        flags_class: Any = make_dataclass("Flags", fields, eq=False, repr=False)
        app.command()(flags_class.__init__)
        return typer.main.get_command(app).params[1:]  # The first parameter is `self`.

    def get_values(self, context: typer.Context) -> dict[str, Any]:
        """Return the values of the flags that were passed, by option name."""
        return {
            option.name: tuple(value) if option.is_repeatable else value
            for key, option in self._options.items()
            if (value := context.meta.get(key)) not in (None, [], ())
        }


def build_annotation(option: OptionSpec) -> Any:
    """Return the typer annotation of a flag for `option`, whose value is None unless passed."""
    flag_name = option.name.replace("_", "-")
    declaration = f"--{flag_name}/--no-{flag_name}" if option.default is True else f"--{flag_name}"
    help_text = option.description
    if option.is_repeatable and _REPEATABLE_HINT not in help_text:
        help_text += f" {_REPEATABLE_HINT}"
    has_visible_default = option.default is not False and option.default not in (None, ())
    if option.default_text or has_visible_default:
        help_text += f"  [default: {option.default_text or option.default}]"
    value_type = list[option.value_type] if option.is_repeatable else option.value_type  # type: ignore[name-defined]
    return Annotated[
        value_type | None, typer.Option(declaration, help=help_text, metavar=option.metavar)
    ]


def with_options(*groups: OptionGroup) -> type[TyperCommand]:
    """Return a command class that appends the flags of `groups` to the command's parameters.

    A flag that the command or an earlier group already declares is not added again.
    """

    class CommandWithOptions(TyperCommand):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self._group_parameter_names = []
            declared_flags = {flag for parameter in self.params for flag in parameter.opts}
            for group in groups:
                for parameter in group.parameters:
                    if declared_flags.isdisjoint(parameter.opts):
                        declared_flags.update(parameter.opts)
                        self.params.append(parameter)
                        self._group_parameter_names.append(parameter.name)

        def invoke(self, ctx: Any) -> Any:
            for name in self._group_parameter_names:
                ctx.meta[name] = ctx.params.pop(name)
            return super().invoke(ctx)

    return CommandWithOptions
