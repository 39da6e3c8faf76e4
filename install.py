"""Installs frcnn into the Python environment that runs this, and leaves its OpenCV and ONNX Runtime alone.

Each comes in several packages that write the same files, so a plain `pip install` would overwrite the one in use.
"""

import argparse
import subprocess
import sys
import tomllib
from collections.abc import Collection
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).absolute().parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
# Each module, and how the names of the packages that provide it start.
PROVIDERS = {"cv2": "opencv", "onnxruntime": "onnxruntime"}


def requirements(extras: Collection[str], present: Collection[str]) -> list[str]:
    """What pip should install, where the modules `present` are there already."""
    wanted = PROJECT["dependencies"] + [item for extra in extras for item in PROJECT["optional-dependencies"][extra]]
    kept = tuple(PROVIDERS[module] for module in present)
    # Naming the packages that stay makes pip choose a NumPy that they accept.
    pins = [f"{item.name}=={item.version}" for item in metadata.distributions() if item.name.startswith(kept)]
    return [requirement for requirement in wanted if not requirement.startswith(kept)] + pins


def pip_install(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = PROJECT["optional-dependencies"]
    parser.add_argument("extras", nargs="*", metavar="EXTRA", help=", ".join(known))
    parser.add_argument("--editable", action="store_true", help="run from this folder, to work on the code")
    options = parser.parse_args()
    if unknown := set(options.extras) - set(known):
        parser.error(f"no extra named {min(unknown)}; there are {', '.join(known)}")
    present = [module for module in PROVIDERS if find_spec(module)]
    if present and (numpy := metadata.version("numpy")).startswith("1."):
        sys.exit(
            f"frcnn needs NumPy 2, which could break this environment's {' and '.join(present)}, installed with "
            f"NumPy {numpy}. Upgrade them together first, or install frcnn by itself: pipx install {ROOT}"
        )
    print(f"installing into {sys.prefix}" + "".join(f", keeping its {module}" for module in present), flush=True)
    pip_install(*requirements(options.extras, present))
    pip_install("--no-deps", *(["--editable"] if options.editable else []), str(ROOT))


if __name__ == "__main__":
    main()
