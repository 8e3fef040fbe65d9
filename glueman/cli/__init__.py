"""The `glueman` command. Each subcommand has its own module, which is imported only when the subcommand is used."""

import gc
from collections.abc import Callable
from typing import Any, override

import click

from glueman.cli.termination import exit_without_traceback, prepare_process
from glueman.model.errors import GluemanError, format_suggestion

# The commands need aliases: importing a submodule binds its name, such as `check`, in this namespace.
lazy from glueman.cli.check import check as check_command
lazy from glueman.cli.completion import completion as completion_command
lazy from glueman.cli.diff import diff as diff_command
lazy from glueman.cli.embed import embed as embed_command
lazy from glueman.cli.explain import explain as explain_command
lazy from glueman.cli.init import init as init_command
lazy from glueman.cli.match import match as match_command
lazy from glueman.cli.publish import publish as publish_command
lazy from glueman.cli.query import query as query_command
lazy from glueman.cli.refresh import refresh as refresh_command
lazy from glueman.cli.render import render as render_command
lazy from glueman.cli.schema import schema as schema_command
lazy from glueman.cli.serve import serve as serve_command
lazy from glueman.cli.status import status as status_command
lazy from glueman.cli.validate import validate as validate_command

# Reading a lazy name imports its module, so each name is wrapped in a lambda.
_COMMAND_LOADERS: frozendict[str, Callable[[], click.Command]] = frozendict(
    check=lambda: check_command,
    completion=lambda: completion_command,
    diff=lambda: diff_command,
    embed=lambda: embed_command,
    explain=lambda: explain_command,
    init=lambda: init_command,
    match=lambda: match_command,
    publish=lambda: publish_command,
    query=lambda: query_command,
    refresh=lambda: refresh_command,
    render=lambda: render_command,
    schema=lambda: schema_command,
    serve=lambda: serve_command,
    status=lambda: status_command,
    validate=lambda: validate_command,
)


class _LazyGroup(click.Group):
    """A command group that imports its subcommands on demand, and reports errors without a traceback."""

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_LOADERS)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        load_command = _COMMAND_LOADERS.get(cmd_name)
        return load_command() if load_command else None

    @override
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        command_name = args[0]
        if command_name not in _COMMAND_LOADERS and not ctx.resilient_parsing:
            hint = format_suggestion(command_name, _COMMAND_LOADERS, "; `glueman --help` lists the commands")
            raise GluemanError(f"unknown command {command_name}{hint}")
        return super().resolve_command(ctx, args)

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Treat `help [COMMAND]` as `[COMMAND] --help`."""
        if args[:1] == ["help"]:
            args = [*args[1:2], "--help"]
        return super().parse_args(ctx, args)

    @override
    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        prepare_process()
        # --help and --version write their output during parsing, which can fail too.
        with exit_without_traceback():
            return super().make_context(*args, **kwargs)

    @override
    def invoke(self, ctx: click.Context) -> Any:
        # A command is short-lived and its entities form no reference cycles, so the garbage collector would free
        # almost nothing, yet cost about 10% of a render. `serve` enables it again.
        gc.disable()
        with exit_without_traceback():
            return super().invoke(ctx)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="glueman")
def main() -> None:
    """Run GLUE 2.0 information providers, check their output, and render it as XML, LDIF, JSON or SQL.

    To get started, run `glueman init` and then `glueman check`. Each command has its own --help.

    Exit status: 0 on success; 1 for errors in the data or a failed source; 2 for invalid usage,
    an invalid configuration or unreadable input.
    """
