"""Runs the manual's transcripts, and holds what they print against what the manual shows.

A transcript is a `console` block, whose commands start with `$ `. A block whose first line is a
comment with only a file's name is saved as that file first. Each page runs in a folder of its own,
beside a small run called `run`. With --write, the pages get the new output and pictures.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE = re.compile(r"# (\w+\.\w+)\n")
PICTURE = re.compile(r"\]\((images/[\w-]+\.svg)\)")
# The first command of docs/training.md, whose folder the other pages use.
FIRST_RUN = "flatlab train --data fashion --model resnet8 --width 8 --epochs 5 --out run"
# Another processor rounds differently, which changes the digits and may change a verdict.
LEAST_LIKENESS = 0.7


def likeness(shown: str, printed: str) -> float:
    """The share of their words that the two texts have in common, in order."""
    old, new = (re.findall(r"[^\W\d]+", text) for text in (shown, printed))
    return difflib.SequenceMatcher(None, old, new, autojunk=False).ratio()


def run(command: str, folder: Path) -> str:
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    if done.returncode:
        sys.exit(f"`{command}` ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def replay(text: str, folder: Path) -> tuple[str, list[str]]:
    """A page's `text` with today's output, and the commands whose output it shows wrongly."""
    stale = []

    def renewed(block: re.Match[str]) -> str:
        language, body = block.groups()
        if name := FILE.match(body):
            (folder / name[1]).write_text(body, "utf-8")
        if language != "console":
            return block[0]
        lines = ""
        for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            printed = run(command, folder)
            if likeness(shown, printed) < LEAST_LIKENESS:
                stale.append(f"$ {command}\n{printed}")
            lines += f"$ {command}\n{printed}"
        return f"```console\n{lines}```"

    return BLOCK.sub(renewed, text), stale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("pages", type=Path, nargs="*", help="by default, all")
    parser.add_argument("--write", action="store_true")
    flags = parser.parse_args()
    pages = flags.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    faults = []
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        (home / "flatlab").symlink_to(flags.binary.resolve())
        folders = [temporary, str(Path(sys.executable).parent), os.environ["PATH"]]
        os.environ["PATH"] = os.pathsep.join(folders)
        run(FIRST_RUN, home)
        for page in pages:
            print(page.name, flush=True)
            folder = home / page.name
            shutil.copytree(home / "run", folder / "run")
            (folder / "findings").symlink_to(ROOT / "findings")
            text, stale = replay(page.read_text("utf-8"), folder)
            pictures = {page.parent / it: folder / Path(it).name for it in PICTURE.findall(text)}
            faults += [f"no command drew {it.name}" for it in pictures.values() if not it.exists()]
            if flags.write:
                page.write_text(text, "utf-8")
                for kept, drawn in pictures.items():
                    shutil.copy(drawn, kept)
            else:
                faults += [f"{page.name} shows other output than this:\n{it}" for it in stale]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
