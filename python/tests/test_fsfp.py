"""`fsfp_loss`, against values computed with NumPy and against its closed form."""

import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from flatlab import fsfp_loss
from flatlab.twin.fsfp import probe


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


LOGITS = torch.randn(16, 5, generator=seeded())
TARGETS = torch.arange(16) % 5
SIGMA = 0.5 * torch.randn(4, 16, 5, generator=seeded(1))


def test_it_gives_the_values_computed_with_numpy():
    logits = torch.tensor([[2, 1.9, 0], [0, 1, 0.95], [1, 0, 3]], requires_grad=True)
    sigma = torch.tensor(
        [
            [[-0.1, 0.1, 0], [0, -0.1, 0.1], [0.1, 0, 0]],
            [[0.1, 0, -0.1], [0.2, 0.1, 0], [0, -0.1, -0.3]],
            [[0, 0.05, 0.1], [0.1, 0.1, 0], [0, 0, 0.2]],
        ]
    )
    labels = torch.tensor([0, 1, 2])
    assert probe(logits, sigma).flips.tolist() == [2, 0, 0]
    penalty = fsfp_loss(logits, labels, lambda_=1, sigma=sigma) - cross_entropy(logits, labels)
    penalty.backward()
    assert penalty.item() == pytest.approx(0.0865906, abs=1e-6)
    assert logits.grad[2].tolist() == pytest.approx([-0.0096357, -0.0035448, 0.0131805], abs=1e-6)


@pytest.mark.parametrize("generator", [None, seeded()])
def test_its_own_noise_gives_the_expected_r_flat(generator):
    # For sure predictions of one class, R_flat is |N(0, noise² / n)|, whose mean is known.
    torch.manual_seed(0)
    logits, targets = torch.tensor([[50.0, 0.0]]).repeat(128, 1), torch.zeros(128, dtype=int)
    draws = [fsfp_loss(logits, targets, trials=1, generator=generator) for _ in range(2000)]
    assert torch.stack(draws).mean().item() == pytest.approx(0.5 * 0.00705237, rel=0.06)


def test_without_its_penalty_it_is_cross_entropy_bit_for_bit():
    found = fsfp_loss(LOGITS, TARGETS, lambda_=0, label_smoothing=0.1)
    assert torch.equal(found, cross_entropy(LOGITS, TARGETS, label_smoothing=0.1))


def test_nothing_is_read_back():
    # A meta tensor has no values, so any read raises.
    logits = LOGITS.to("meta").requires_grad_()
    fsfp_loss(logits, TARGETS.to("meta"), generator=seeded()).backward()
    assert logits.grad.shape == logits.shape


def test_the_global_generator_is_left_alone_but_its_seed_fixes_the_noise():
    def losses(seed):
        torch.manual_seed(seed)
        before = torch.get_rng_state()
        found = [fsfp_loss(LOGITS, TARGETS).item() for _ in range(2)]
        fsfp_loss(LOGITS, TARGETS, generator=seeded())
        assert torch.equal(torch.get_rng_state(), before)
        return found

    first, other, again = losses(1), losses(2), losses(1)
    assert first == again
    assert len({*first, *other}) == 4


def test_a_generator_fixes_the_noise():
    found = [fsfp_loss(LOGITS, TARGETS, generator=seeded(seed)).item() for seed in (3, 4, 3)]
    assert found[0] == found[2] != found[1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_under_autocast_it_works_in_32_bits(dtype):
    with torch.autocast("cpu", dtype):
        logits = LOGITS @ torch.eye(5)
        found = fsfp_loss(logits, TARGETS, generator=seeded())
    assert logits.dtype == dtype
    assert torch.equal(found, fsfp_loss(logits.float(), TARGETS, generator=seeded()))


def test_compiled_it_is_one_graph_that_draws_what_eager_draws():
    def losses_and_gradients(function, **options):
        torch.manual_seed(8)
        fsfp_loss(LOGITS, TARGETS)
        torch.manual_seed(9)
        logits = LOGITS.clone().requires_grad_()
        losses = [function(logits, TARGETS, **options) for _ in range(2)]
        assert losses[0] != losses[1]
        return losses, torch.autograd.grad(sum(losses), logits)

    whole = torch.compile(fsfp_loss, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(losses_and_gradients(whole), losses_and_gradients(fsfp_loss))
    compiled = torch.compile(fsfp_loss, backend="aot_eager")
    torch.testing.assert_close(
        losses_and_gradients(compiled, generator=seeded()),
        losses_and_gradients(fsfp_loss, generator=seeded()),
    )


def test_padding_soft_targets_and_further_axes_are_as_for_cross_entropy():
    plain = fsfp_loss(LOGITS, TARGETS, sigma=SIGMA)
    soft = fsfp_loss(LOGITS, one_hot(TARGETS).float(), sigma=SIGMA)
    tokens = fsfp_loss(LOGITS.view(2, 8, 5).transpose(1, 2), TARGETS.view(2, 8), sigma=SIGMA)
    torch.testing.assert_close([soft, tokens], [plain, plain])
    padded = TARGETS.masked_fill(torch.arange(16) >= 6, -100)
    torch.testing.assert_close(
        fsfp_loss(LOGITS, padded, sigma=SIGMA),
        fsfp_loss(LOGITS[:6], TARGETS[:6], sigma=SIGMA[:, :6]),
    )


@pytest.mark.parametrize(
    ("logits", "options", "cause"),
    [
        ({"logits": LOGITS}, {}, "must be a tensor"),
        (LOGITS[:, :1], {}, "two or more"),
        (LOGITS, {"lambda_": -1}, "lambda_"),
        (LOGITS, {"noise": float("nan")}, "noise"),
        (LOGITS, {"trials": 0}, "trials"),
        (LOGITS, {"sigma": SIGMA[0]}, "sigma"),
    ],
)
def test_bad_input_is_named(logits, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fsfp_loss(logits, TARGETS, **options)
