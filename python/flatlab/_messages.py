"""The Rust crates speak of flags. Here their messages speak of arguments."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

FLAG = re.compile(
    r"(?<=\s)--(baseline|method-column|step-column|metrics|settings|ignore|sheet|header"
    r"|probabilities)\b(?: (yes|no)\b)?"
)


def with_arguments(text: str) -> str:
    """`--header no` as `header=False`."""
    values = {"yes": "True", "no": "False", None: "…"}
    return FLAG.sub(lambda flag: f"{flag[1].replace('-', '_')}={values[flag[2]]}", text)


@contextmanager
def naming_arguments() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if type(error) is ValueError:
            error.args = (with_arguments(str(error)),)
        raise


def note(line: str) -> None:
    print(f"flatlab: {line}", file=sys.stderr)
