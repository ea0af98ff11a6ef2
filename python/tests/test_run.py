import argparse
import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import flatlab


def open_run(**changes):
    return flatlab.Run("run", **{"method": "sam", "seed": 0, "settings": {"rho": 0.05}} | changes)


def lines(name="metrics.jsonl"):
    return [json.loads(line) for line in Path("run", name).read_text().splitlines()]


def compared():
    return flatlab.compare("run")["runs"][0]


def in_another_process(code, **environment):
    opening = "run = flatlab.Run('run', method='sam', seed=0, settings={'rho': 0.05})"
    return subprocess.run(
        [sys.executable, "-c", f"import flatlab, os\n{opening}\n{code}"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def sharpness(value, **settings):
    entry = {"value": value, "losses": [1 + value], "examples": 64, "settings": settings}
    return {"examples": 64, "base_loss": 1.0, "absolute": entry}


def test_an_epoch_is_one_line_of_plain_numbers():
    with open_run() as run:
        run.log(epoch=np.int64(0), loss=torch.tensor([0.5], requires_grad=True), skipped=None)
        run.log({"val/acc": np.float32(0.25)}, epoch=0, top5=torch.tensor(1.5).bfloat16())
        run.log(epoch=torch.tensor(1), loss=0.25, norm=float("inf"))
    assert lines() == [
        {"epoch": 0, "loss": 0.5, "val/acc": 0.25, "top5": 1.5},
        {"epoch": 1, "loss": 0.25, "norm": None},
    ]
    assert sorted(os.listdir("run")) == ["flatlab-run.json", "metrics.jsonl"]


def test_a_killed_run_resumes_from_its_checkpoint_with_each_epoch_once():
    code = "for epoch in range(5): run.log(epoch=epoch, loss=10 - epoch)\nos.kill(os.getpid(), 9)"
    assert in_another_process(code).returncode == -9
    with open("run/metrics.jsonl", "a") as file:
        file.write('{"epoch":5,"lo')
    assert (compared()["status"], compared()["problem"]) == ("unfinished", "after epoch 4")
    with open_run() as run:
        assert (run.finished, run.next_epoch) == (False, 5)
        run.log(epoch=2, loss=2)
        assert run.next_epoch == 3
        run.log(epoch=3, loss=1)
    assert [(line["epoch"], line["loss"]) for line in lines()] == [(0, 10), (1, 9), (2, 2), (3, 1)]
    assert [line["loss"] for line in lines("metrics.replaced.jsonl")] == [8, 7, 6]
    assert compared()["metrics"] == {"loss": 1}


def test_a_late_figure_for_an_earlier_epoch_loses_nothing():
    with open_run() as run:
        run.log(epoch=0, loss=2)
        run.log(epoch=1, loss=1)
        run.log(epoch=0, loss=2, test_accuracy=0.5)
    assert lines() == [{"epoch": 0, "loss": 2, "test_accuracy": 0.5}, {"epoch": 1, "loss": 1}]
    assert "last logged `test_accuracy`" in str(flatlab.compare("run")["inferred"])


def test_a_finished_run_is_never_changed_unasked_but_may_train_on():
    with open_run() as run:
        run.log(epoch=0, loss=2)
    with pytest.raises(ValueError, match="has finished.*\n.*overwrite=True"), open_run() as run:
        run.log(epoch=0, loss=3)
    assert (compared()["status"], compared()["metrics"]) == ("finished", {"loss": 2})
    run = open_run()
    run.log(epoch=1, loss=1)
    assert not run.finished and compared()["status"] == "unfinished"
    with open_run(overwrite=True, seed=1) as run:
        run.log(epoch=0, loss=3)
    assert lines() == [{"epoch": 0, "loss": 3}] and compared()["seed"] == 1


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"seed": 1}, "the seed was 0, and is now 1"),
        ({"method": "sgd"}, "the method was sam, and is now sgd"),
        ({"settings": {"rho": 0.1}}, "`rho` was 0.05, and is now 0.1"),
        ({"settings": None}, "`rho` was 0.05, and is now not set"),
    ],
)
def test_another_run_is_refused(change, told):
    open_run().log(epoch=0, loss=1)
    with pytest.raises(ValueError, match=told):
        open_run(**change)
    assert open_run(settings={"rho": np.float32(0.05)}).next_epoch == 1


def test_a_run_may_be_taken_up_with_other_flags_for_resuming():
    open_run(settings={"resume": None, "device": "cuda:0", "rank": 4}).log(epoch=0, loss=1)
    assert open_run(settings={"resume": "last.pt", "device": "cpu", "rank": 4}).next_epoch == 1
    with pytest.raises(ValueError, match="`rank` was 4"):
        open_run(settings={"rank": 8})


def test_a_second_process_is_refused_but_a_cell_may_run_again():
    first = open_run()
    assert "is in use" in in_another_process("").stderr
    second = open_run()
    with pytest.raises(RuntimeError, match="another Run"):
        first.log(epoch=0, loss=1)
    second.log(epoch=0, loss=2)
    second.log(epoch=0, accuracy=1)
    shutil.rmtree("run")
    assert open_run().next_epoch == 0


def test_files_of_others_are_kept():
    Path("run").mkdir()
    Path("run/metrics.jsonl").write_text("mine")
    with pytest.raises(ValueError, match="would overwrite"):
        open_run(overwrite=True)
    Path("run/metrics.jsonl").rename("run/config.toml")
    with open_run() as run:
        run.log(epoch=0, loss=1)
    assert Path("run/config.toml").read_text() == "mine"
    assert [run["status"] for run in flatlab.compare(".")["runs"]] == ["finished"]
    shutil.copytree(Path(__file__).parents[2] / "tests/fixtures/run-format-1", "trained")
    with pytest.raises(ValueError, match="belongs to the flatlab command"):
        flatlab.Run("trained", method="sgd", overwrite=True)


@pytest.mark.parametrize(
    ("error", "status", "problem"),
    [
        (MemoryError("out of memory"), "failed", "MemoryError: out of memory"),
        (KeyboardInterrupt(), "unfinished", "after epoch 0"),
        (SystemExit(0), "unfinished", "after epoch 0"),
    ],
)
def test_a_block_that_is_left_early_does_not_count(error, status, problem):
    with pytest.raises(type(error)), open_run() as run:
        run.log(epoch=0, loss=1)
        raise error
    assert [compared()[key] for key in ["status", "problem", "metrics"]] == [status, problem, {}]
    with open_run() as run:
        run.log(epoch=1, loss=0.5)
    assert (compared()["status"], compared()["problem"]) == ("finished", None)


def test_a_loss_that_ends_in_nan_has_diverged():
    with open_run() as run:
        for step, loss in [(100, 1.0), (200, np.nan), (300, np.nan)]:
            run.log(step=step, train_loss=loss, test_accuracy=0.1)
    assert (compared()["status"], compared()["problem"]) == ("diverged", "in step 200")


def test_only_rank_0_writes():
    code = "run.log(epoch=0, loss=int(os.environ['RANK'])); run.finish(); assert run.finished"
    alone = in_another_process(code, RANK="1", WORLD_SIZE="2")
    assert alone.returncode == 0 and "only rank 0 writes" in alone.stderr
    with open_run() as run:
        run.log(epoch=0, loss=0)
        beside = in_another_process(code, RANK="1", WORLD_SIZE="2")
        assert (beside.returncode, beside.stderr) == (0, "")
        assert compared()["status"] == "unfinished"
    assert lines() == [{"epoch": 0, "loss": 0}]


def test_only_measures_of_the_final_model_are_compared():
    run = open_run()
    for epoch in range(2):
        run.log(epoch=epoch, loss=1)
        run.add(sharpness(epoch + 0.5))
    run.log(epoch=2, loss=1)
    run.finish()
    assert "before its last epoch" in compared()["problem"]
    assert compared()["log"]["curves"]["absolute_sharpness"] == [[0, 0.5], [1, 1.5]]
    run.add(sharpness(7.0))
    run.add(sharpness(2.5))
    run.add(sharpness(3.5), split="test")
    expected = {"loss": 1, "absolute_sharpness": 2.5, "test_absolute_sharpness": 3.5}
    assert (compared()["metrics"], compared()["problem"]) == (expected, None)


def test_going_back_drops_the_measures_of_the_model_that_was_lost():
    with open_run() as run:
        run.log(epoch=0, loss=1)
        run.add(sharpness(1.0))
        run.log(epoch=0, loss=2)
    assert compared()["metrics"] == {"loss": 2}


def test_a_probe_gives_flips_and_the_scores_that_were_not_logged():
    found = flatlab.probe(np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 3)
    with open_run() as run:
        run.log(epoch=0, test_accuracy=0.75)
        run.add(found)
    assert compared()["metrics"] == {
        "test_accuracy": 0.75,
        "test_flip_rate": found["expected_flips"] / 50,
        **{f"test_{key}": found[key] for key in ["nll", "ece", "median_margin", "r_flat"]},
    }


def test_settings_of_any_usual_kind_are_stored_flat():
    optimiser = dataclasses.make_dataclass("Optimiser", ["kind", "betas"])
    settings = argparse.Namespace(
        optimiser=optimiser(torch.optim.Adam, (0.9, 0.99)),
        data=Path("a/b"),
        dtype=torch.bfloat16,
        clip=float("inf"),
        width=torch.tensor(3),
        tags={"b", "a"},
    )
    open_run(settings=settings)
    assert json.loads(Path("run/flatlab-run.json").read_text())["settings"] == {
        "optimiser.kind": "Adam",
        "optimiser.betas": [0.9, 0.99],
        "data": "a/b",
        "dtype": "torch.bfloat16",
        "clip": "inf",
        "width": 3,
        "tags.0": "a",
        "tags.1": "b",
    }


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda run: run.log(loss=1), TypeError, "epoch= or step="),
        (lambda run: run.log(epoch=-1), ValueError, "whole number"),
        (lambda run: run.log(epoch=0.5), ValueError, "whole number"),
        (lambda run: run.log(step=5), ValueError, "counts in epochs"),
        (lambda run: run.log(3, loss=1), TypeError, "by name"),
        (lambda run: run.log(epoch=1, loss=torch.ones(8)), ValueError, r"`loss`.*\(8,\)"),
        (lambda run: run.log(epoch=1, loss="0.5"), TypeError, "`loss`"),
        (lambda run: run.log({"": 1}, epoch=1), ValueError, "name is empty"),
        (lambda run: run.log({f"m{n}": 1 for n in range(1000)}, epoch=1), ValueError, "limit"),
        (lambda run: run.add({"accuracy": 1}), ValueError, "not a result"),
        (lambda run: run.add(0.5), TypeError, "not float"),
        (lambda run: run.add(sharpness(1.0), split="val"), ValueError, "split"),
        (lambda run: open_run(method=" "), ValueError, "empty"),
        (lambda run: open_run(seed=1.5), TypeError, "seed"),
        (lambda run: open_run(settings=[1]), TypeError, "not list"),
        (lambda run: open_run(settings={"loader": object()}), TypeError, "`loader`"),
        (lambda run: flatlab.Run("run/metrics.jsonl", method="a"), ValueError, "cannot write"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, error, cause):
    run = open_run()
    run.log(epoch=0, loss=1)
    with pytest.raises(error, match=cause):
        call(run)
    assert lines() == [{"epoch": 0, "loss": 1}]


def test_the_commands_that_need_a_model_say_what_the_folder_is(command):
    with open_run() as run:
        run.log(epoch=0, loss=1)
    train = "train --data fashion --model resnet8 --train-limit 20 --test-limit 20 --out run"
    for words in ["eval run", "sharpness run", train]:
        assert "a run that Python logged" in command(*words.split(), "--device=cpu")["error"]
    assert lines() == [{"epoch": 0, "loss": 1}]
