"""`SAM`, against its definition."""

import copy
import io
import os
import subprocess
import sys
from functools import partial

import pytest
import sam_definition
import torch
from sam_definition import LR, RHO, X, Y, flat, loss_of, network, sam_gradient, with_batch_norm
from torch import nn
from torch.nn.functional import cross_entropy
from torch.optim import LBFGS, SGD, AdamW, SparseAdam
from torch.optim.lr_scheduler import StepLR
from torch.testing import assert_close

from flatlab import SAM

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
START = flat(network())


def wrapped(model, **options):
    return SAM(model, SGD(model.parameters(), LR), RHO, **options)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("kind", [partial(SGD, momentum=0.9), AdamW, partial(AdamW, fused=True)])
def test_any_optimiser_gets_the_gradient_of_the_definition(kind, adaptive):
    model, w = network(), nn.Parameter(START.clone())
    plain = kind([w], LR, weight_decay=0.3)
    sam = SAM(model, kind(model.parameters(), LR, weight_decay=0.3), RHO, adaptive=adaptive)
    for _ in range(3):
        expected = loss_of(model).item()
        assert sam.step(closure=lambda: loss_of(model)).item() == expected
        w.grad = sam_gradient(w.detach(), adaptive=adaptive)
        plain.step()
    assert_close(flat(model), w.detach())


def test_an_optimiser_that_needs_a_closure_gets_it_at_each_of_its_points():
    model, w = network(), nn.Parameter(START.clone())
    SAM(model, LBFGS(model.parameters(), LR, max_iter=4), RHO).step(lambda: loss_of(model))

    def closure():
        w.grad = sam_gradient(w.detach())
        return w.sum()

    LBFGS([w], LR, max_iter=4).step(closure)
    assert_close(flat(model), w.detach())


def test_micro_batches_share_a_perturbation_unless_told_otherwise():
    parts, sizes = [slice(0, 5), slice(5, 10), slice(10, 12)], [5, 5, 2]
    apart = sum(size / 12 * sam_gradient(START, it) for it, size in zip(parts, sizes, strict=True))
    assert not torch.allclose(apart, sam_gradient(START), atol=0.01)
    for shared, gradient in [(True, sam_gradient(START)), (False, apart)]:
        model = network()
        closures = [partial(loss_of, model, rows) for rows in parts]
        assert_close(wrapped(model, shared=shared).step(*closures, sizes=sizes), loss_of(network()))
        assert_close(flat(model), START - LR * gradient)


def test_two_ddp_processes_take_the_step_of_the_definition(tmp_path):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    env = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "PYTHONPATH": os.pathsep.join(sys.path)}
    line = [sys.executable, sam_definition.__file__]
    children = [subprocess.Popen([*line, rank, tmp_path], env=env) for rank in "01"]
    try:
        assert [child.wait(300) for child in children] == [0, 0]
    finally:
        for child in children:
            child.kill()
    together = apart = START
    for _ in range(2):
        together = together - LR * sam_gradient(together)
        apart = apart - LR / 4 * sum(sam_gradient(apart, slice(at, at + 3)) for at in (0, 3, 6, 9))
    for rank in (0, 1):
        steps, buffers = torch.load(tmp_path / f"{rank}.pt")
        assert len(steps) == 6
        for (shared, _), found in steps.items():
            assert_close(found, (together, 4) if shared else (apart, 2))
        plain = with_batch_norm()
        loss_of(plain, slice(6 * rank, 6 * rank + 6))
        assert_close(buffers, dict(plain.named_buffers()))


def test_statistics_and_the_generator_move_once_as_in_plain_training():
    def after(train):
        model = with_batch_norm()
        train(model, [partial(loss_of, model, slice(at, at + 6)) for at in (0, 6)])
        return dict(model.named_buffers()), torch.get_rng_state()

    plain = after(lambda _, closures: [closure() for closure in closures])
    for shared in (True, False):
        found = after(lambda model, closures, s=shared: wrapped(model, shared=s).step(*closures))
        assert_close(found, plain, rtol=0, atol=0)


def test_with_no_radius_it_is_the_optimiser_bit_for_bit_even_with_dropout():
    plain = with_batch_norm()
    loss_of(plain).backward()
    SGD(plain.parameters(), LR).step()
    model = with_batch_norm()
    SAM(model, SGD(model.parameters(), LR), rho=0).step(lambda: loss_of(model))
    assert torch.equal(flat(model), flat(plain))


@pytest.mark.parametrize("clip_norm", [None, 0.01])
def test_a_scaler_changes_nothing_and_clipping_meets_the_unscaled_gradient(clip_norm):
    model, gradient = network().float(), sam_gradient(START)
    sam = wrapped(model, scaler=torch.amp.GradScaler("cpu"), clip_norm=clip_norm)
    sam.step(lambda: cross_entropy(model(X.float()), Y))
    factor = clip_norm / gradient.norm() if clip_norm else 1
    assert_close(flat(model).double(), START - LR * factor * gradient, rtol=0, atol=1e-6)


def test_an_overflowing_step_is_skipped_and_counted_and_the_scale_falls():
    model, scaler = with_batch_norm().float(), torch.amp.GradScaler("cpu", 2.0**24)
    sam, before = wrapped(model, scaler=scaler), copy.deepcopy(model.state_dict())

    def closure():
        assert flat(model).isfinite().all()
        with torch.autocast("cpu", torch.float16):
            return cross_entropy(model(X.float()), Y)

    sam.step(closure)
    assert (sam.skipped_steps, scaler.get_scale()) == (1, 2.0**23)
    assert_close(model.state_dict(), before, rtol=0, atol=0)
    for _ in range(12):
        sam.step(closure)
    assert scaler.get_scale() == 2.0 ** (24 - sam.skipped_steps)
    assert model[1].num_batches_tracked == 13 - sam.skipped_steps > 0


def test_without_a_scaler_a_skipped_step_is_announced():
    model = network()
    with pytest.warns(UserWarning, match="not finite"):
        wrapped(model).step(lambda: loss_of(model) * torch.inf)
    assert torch.equal(flat(model), START)


def test_inside_autocast_the_second_pass_sees_the_perturbed_weights():
    model = network().float()
    with torch.autocast("cpu", torch.float16):
        wrapped(model).step(lambda: cross_entropy(model(X.float()), Y))
    assert_close(flat(model).double(), START - LR * sam_gradient(START), rtol=0, atol=3e-4)


def test_half_precision_weights_take_their_norm_in_32_bits():
    # The gradient's norm, 80,000, is beyond half precision.
    model, seen = nn.Linear(16, 1, bias=False).half(), []
    nn.init.zeros_(model.weight)

    def closure():
        seen.append(flat(model))
        return model(torch.full((16,), 2e4).half())

    wrapped(model).step(closure)
    assert seen[1].tolist() == [RHO / 4] * 16


def test_frozen_and_unused_parameters_stay_and_count_for_nothing():
    model = network()
    model.unused = nn.Parameter(torch.ones(2, dtype=float))
    model.frozen = nn.Parameter(torch.ones((), dtype=float), requires_grad=False)
    wrapped(model, adaptive=True).step(lambda: model.frozen * loss_of(model))
    assert flat(model)[:3].tolist() == [1, 1, 1]
    assert_close(flat(model)[3:], START - LR * sam_gradient(START, adaptive=True))


def test_sparse_gradients_give_the_step_of_dense_ones():
    def stepped(sparse, kind=SGD):
        torch.manual_seed(0)
        model = nn.Embedding(5, 3, sparse=sparse)
        sam = SAM(model, kind(model.parameters(), LR), RHO, clip_norm=0.1)
        sam.step(lambda: cross_entropy(model(Y), Y))
        return model.weight

    assert_close(stepped(True), stepped(False))
    assert stepped(True, SparseAdam).isfinite().all()


@pytest.mark.parametrize("on_sam", [False, True])
def test_a_saved_run_resumes_bit_for_bit_with_its_scheduler_on_either(on_sam):
    def start(rho):
        model = network().float()
        scaler = torch.amp.GradScaler("cpu", growth_interval=1)
        sam = SAM(model, AdamW(model.parameters(), LR), rho, scaler=scaler)
        return model, sam, StepLR(sam if on_sam else sam.optimizer, 1, 0.5)

    def train(model, sam, scheduler):
        for _ in range(2):
            sam.step(lambda: cross_entropy(model(X.float()), Y))
            scheduler.step()
        return flat(model), sam.optimizer.param_groups[0]["lr"], sam.scaler.get_scale()

    unbroken, resumed, file = start(RHO), start(0.01), io.BytesIO()
    train(*unbroken)
    torch.save([part.state_dict() for part in unbroken], file)
    file.seek(0)
    for part, state in zip(resumed, torch.load(file), strict=True):
        part.load_state_dict(state)
    copied, expected = copy.deepcopy(resumed), train(*unbroken)
    assert expected[1:] == (LR / 16, 2.0**20)
    assert_close(train(*resumed), expected, rtol=0, atol=0)
    assert copied[1].model is copied[0] and copied[1].rho == RHO


def test_an_exception_uphill_leaves_the_weights_as_they_were():
    model = network()

    def closure():
        if not torch.equal(flat(model), START):
            raise KeyboardInterrupt
        return loss_of(model)

    with pytest.raises(KeyboardInterrupt):
        wrapped(model).step(closure)
    assert torch.equal(flat(model), START)


def test_the_habits_of_other_optimisers_are_named():
    model = network()
    sam = wrapped(model)
    with pytest.raises(TypeError, match="needs a function"):
        sam.step()
    with pytest.raises(TypeError, match="needs a function"):
        sam.step(loss_of(model))
    with pytest.raises(TypeError, match="one number that has a gradient"):
        sam.step(lambda: loss_of(model).item())
    with pytest.raises(ValueError, match="must only return the loss"):
        sam.step(lambda: loss_of(model).backward())
    with pytest.warns(UserWarning, match="one closure for each micro-batch"):
        sam.step(lambda: loss_of(model))
    sam.zero_grad(set_to_none=False)
    sam.step(lambda: loss_of(model))
    with pytest.raises(ValueError, match="sizes"):
        sam.step(lambda: loss_of(model), sizes=[1, 2])
    with pytest.raises(TypeError, match="a module and its optimiser"):
        SAM(model.parameters(), SGD)
    with pytest.raises(ValueError, match="none of this model's"):
        SAM(network(), sam.optimizer)
    with pytest.raises(ValueError, match="rho"):
        SAM(model, sam.optimizer, -1)
