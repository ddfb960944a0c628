"""Set up Cuvee in .venv, if that has not been done, and run it.

python3 run.py demo    runs `cuvee demo`, and likewise for any other command
python3 run.py test    runs the tests
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(requirement: str, stamp: Path) -> None:
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing Cuvee and its dependencies in {ENVIRONMENT}", file=sys.stderr)
    if not any(ENVIRONMENT.glob("installed-*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")  # as `python -m venv` does
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement], cwd=ROOT):
        sys.exit("The installation failed. See pip's message above.")
    stamp.write_bytes(project)


if __name__ == "__main__":
    if sys.argv[1:2] == ["test"]:
        install(".[test]", ENVIRONMENT / "installed-test")
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[2:]], cwd=ROOT))
    install(".", ENVIRONMENT / "installed-base")
    sys.exit(subprocess.call([PYTHON, "-m", "cuvee", *sys.argv[1:]]))
