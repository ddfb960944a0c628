"""Running Python in a subprocess, for tests that need a different environment or an empty kernel cache."""

import os
import subprocess
import sys


def run_python(*arguments, expected_return_code=0, **environment):
    """Run the interpreter with the additional variables in `environment`, and assert its return code."""
    result = subprocess.run([sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == expected_return_code, result.stdout + result.stderr
    return result
