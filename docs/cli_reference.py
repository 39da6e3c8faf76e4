"""Prints docs/cli.md from the commands' own help: python docs/cli_reference.py > docs/cli.md"""

from collections.abc import Iterator

import click

from frcnn_cli.main import frcnn


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for inner_name, inner in getattr(command, "commands", {}).items():
        yield from sections(inner, inner_name, context)


if __name__ == "__main__":
    print("# CLI reference\n\nGenerated from `--help` by `python docs/cli_reference.py > docs/cli.md`.\n")
    print("\n".join(sections(frcnn, "frcnn")), end="")
