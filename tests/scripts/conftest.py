"""These tests run the repository's own scripts on workspaces in a scratch folder."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def check(tmp_path):
    """Writes some files, and runs a script among them."""

    def run(script, files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
        command = [sys.executable, SCRIPTS / script, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run
