import copy
import multiprocessing
import os
import pickle
import signal
import threading

import numpy as np
import pytest
import torch
from scipy.stats import norm

import flatlab

LOGITS = np.random.default_rng(0).normal(size=(300, 7))
LABELS = np.random.default_rng(1).integers(7, size=300)


def test_it_equals_the_command(command):
    np.save("logits.npy", LOGITS)
    np.save("labels.npy", LABELS)
    words = ["probe", "logits.npy", "--labels=labels.npy"]
    assert flatlab.probe(LOGITS, LABELS) == command(*words)
    found = flatlab.probe(LOGITS, LABELS, noise=0.3, trials=5, batch_size=64, seed=3, fragile=2)
    flags = "--noise=0.3 --trials=5 --batch-size=64 --seed=3 --fragile=2"
    assert found == command(*words, *flags.split())


def test_two_classes_flip_with_the_normal_tail_probability():
    found = flatlab.probe([[0.1, 0.0], [-1.0, -0.8]], noise=0.1)
    assert found["expected_flips"] == pytest.approx(norm.sf([1, 2] / np.sqrt(2)).sum())


def test_given_draws_decide_the_flips():
    sigma = np.zeros((2, *LOGITS.shape))
    sigma[0, :, 0] = 100
    assert flatlab.probe(LOGITS, sigma=sigma)["flips"] == [(LOGITS.argmax(1) != 0).sum(), 0]


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn]
)
def test_a_tensor_of_any_float_type_and_layout_is_read_exactly(dtype):
    logits = torch.tensor(LOGITS.T.copy(), requires_grad=True).to(dtype).T
    labels = torch.tensor(LABELS)
    labels[:10] = -100
    found = flatlab.probe(logits, labels)
    loss = torch.nn.functional.cross_entropy(logits.double(), labels)
    assert found["nll"] == pytest.approx(loss.item(), rel=1e-12)
    assert found["labelled_rows"] == 290


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"logits": [[0.0, np.nan]]}, ValueError, "row 0, column 1 is NaN"),
        ({"logits": np.zeros((0, 3))}, ValueError, "empty"),
        ({"logits": np.ones((2, 3, 4))}, ValueError, "rows × classes"),
        ({"logits": [0.5, -1.5]}, ValueError, "probabilities=False"),
        ({"logits": 3.0}, ValueError, "single number"),
        ({"logits": "logits.npy"}, TypeError, "its type is str"),
        ({"logits": [[1.0, 2.0], [1.0]]}, TypeError, "not an array"),
        ({"logits": LOGITS + 1j}, TypeError, "real numbers"),
        ({"logits": torch.zeros(2, 3, device="meta")}, TypeError, "meta"),
        ({"labels": LABELS[1:]}, ValueError, "need 300 labels"),
        ({"labels": LABELS + 1}, ValueError, "count from 1"),
        ({"noise": -1}, ValueError, "noise"),
        ({"noise": float("nan")}, ValueError, "noise"),
        ({"trials": 0}, ValueError, "trials"),
        ({"trials": 2.5}, ValueError, "trials"),
        ({"batch_size": 0}, ValueError, "batch.size"),
        ({"seed": -1}, ValueError, "seed"),
        ({"sigma": np.zeros((2, 3, 4))}, ValueError, "sigma"),
    ],
)
def test_bad_input_is_named(arguments, error, cause):
    with pytest.raises(error, match=cause):
        flatlab.probe(**{"logits": LOGITS} | arguments)


def test_a_result_can_be_copied_and_pickled():
    found = flatlab.probe(LOGITS, LABELS)
    for twin in [copy.deepcopy(found), pickle.loads(pickle.dumps(found))]:
        assert (twin, repr(twin), twin._repr_html_()) == (found, repr(found), found._repr_html_())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_works_in_a_process_that_was_forked_after_a_call():
    found = flatlab.probe(LOGITS)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(flatlab.probe, [LOGITS]).get(timeout=120) == found


def test_another_thread_runs_meanwhile_and_can_interrupt_it():
    # Left to itself, this would take hours.
    logits = np.random.default_rng(0).normal(size=(4_000_000, 2)).astype(np.float16)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        flatlab.probe(logits, trials=1000, batch_size=1, probabilities=False)
