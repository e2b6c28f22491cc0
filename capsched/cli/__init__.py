"""The `capsched` command. Exit status: 0 done, 1 bad input, 2 wrong usage, 3 a goal missed."""

from __future__ import annotations

import io
import sys
from importlib import import_module, metadata
from typing import Final

import click

from capsched.cli.options import INTERRUPTED
from capsched.model import vector

_COMMANDS: Final = (
    *("check", "compare", "convert", "explain"),
    *("kubernetes", "simulate", "size", "tune"),
)


class _Commands(click.Group):
    """Each command is in the module of its name, which loads only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # click suggests a spelling only from among the commands that have been added.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            self.add_command(getattr(import_module(f"{__name__}.{name}"), name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:  # readers report their own, so this is the output: a full disk
            raise click.ClickException(f"cannot write the output: {error.strerror}") from None


def _version(ctx: click.Context, _option: click.Parameter, asked: bool) -> None:
    if asked:
        build = "pure Python" if vector.__file__.endswith(".py") else "compiled"
        click.echo(f"capsched {metadata.version('capsched')} ({build})")
        ctx.exit()


@click.group(
    "capsched",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_version,
    help="Show the version and whether the engine is compiled.",
)
def main() -> None:
    """Check YARN and Volcano queue files, and try workloads on them."""
    # Python makes a stream None if the shell closed it, as with 2>&-.
    sys.stdout = sys.stdout or io.TextIOWrapper(io.BytesIO())
    sys.stderr = sys.stderr or io.TextIOWrapper(io.BytesIO())
