import pytest
from transcripts import replay

PAGE = """Text.

```toml
# notes.toml
loss = 0.25
```

```console
$ tail -n 1 notes.toml
{}
```
"""


def test_other_digits_pass_and_other_words_do_not(tmp_path):
    renewed = PAGE.format("loss = 0.25")
    assert replay(PAGE.format("loss = 0.31"), tmp_path) == (renewed, [])
    stale = ["$ tail -n 1 notes.toml\nloss = 0.25\n"]
    assert replay(PAGE.format("error = 0.25"), tmp_path) == (renewed, stale)


def test_a_command_that_fails_is_named_even_before_a_pipe(tmp_path):
    with pytest.raises(SystemExit, match="cat missing"):
        replay("```console\n$ cat missing | sort\n```", tmp_path)
