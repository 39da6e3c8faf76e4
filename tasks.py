"""Installs the project in .venv, and runs a task there. Needs only Python 3.11 or later."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).absolute().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# It has no __main__ module.
IMPORT_LINTER = ["-c", "from importlinter.cli import lint_imports_command; lint_imports_command()"]
# Each task's extras, and its commands; further arguments go to the last.
TASKS = {
    "demo": ("demo", [["examples/demo.py"]]),
    "test": ("dev", [["-m", "pytest"]]),
    "lint": (
        "dev,torch,train",
        [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"], IMPORT_LINTER],
    ),
    "benchmark": ("dev,torch", [["-m", "benchmarks"]]),
    "train": ("train", [["-m", "models.recipe"]]),
}


def run(*arguments: str) -> None:
    if status := subprocess.run([PYTHON, *arguments], cwd=ROOT).returncode:
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=list(TASKS))
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        parser.error("frcnn needs Python 3.11 or later")
    extras, (*first, last) = TASKS[options.task]
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    run("install.py", "--editable", *extras.split(","))
    for command in (*first, last + options.arguments):
        run(*command)


if __name__ == "__main__":
    main()
