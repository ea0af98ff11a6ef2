"""`spectrum`, `worst-case` and `path` against dense Hessians and PyTorch's own losses."""

import copy

import numpy as np
import pytest
import torch
from scipy import optimize
from scipy.sparse.linalg import LinearOperator, eigsh
from streams import LANCZOS_START, TRACE_PROBE, normals
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from flatlab.twin.networks import network

MODEL = "model.pt --device cpu --data data.npz --mean 0.5 --std 0.25 --unchecked"
LABELS = torch.arange(12) % 4
PIXELS = np.random.default_rng(0).integers(160, size=(12, 3, 32, 32), dtype=np.uint8)
PIXELS += np.random.default_rng(1).integers(96, size=(4, 3, 1, 1), dtype=np.uint8)[LABELS]
IMAGES = torch.tensor((PIXELS / 255 - 0.5) / 0.25)


def trained(name, width, seed=0, steps=40):
    torch.manual_seed(seed)
    model = network(name, width, 4)
    optimiser = torch.optim.Adam(model.parameters(), 3e-4 if width > 100 else 1e-2)
    for _ in range(steps):
        optimiser.zero_grad()
        cross_entropy(model(IMAGES.float()), LABELS).backward()
        optimiser.step()
    return model.eval().double()


def save(model, name="model.pt"):
    np.savez("data.npz", x_train=PIXELS, y_train=LABELS, x_test=PIXELS, y_test=LABELS)
    torch.save(copy.deepcopy(model).float().state_dict(), name)


def hessian_of(model):
    weights = list(model.parameters())
    with sdpa_kernel(SDPBackend.MATH):
        loss = cross_entropy(model(IMAGES), LABELS)
    gradient = parameters_to_vector(torch.autograd.grad(loss, weights, create_graph=True))

    def times(vector):
        vector = torch.tensor(vector).flatten()
        parts = torch.autograd.grad(gradient, weights, vector, retain_graph=True)
        return torch.cat([it.flatten() for it in parts]).numpy()

    return LinearOperator((len(gradient), len(gradient)), times, dtype=float)


@pytest.fixture(scope="module")
def small():
    """A network of 378 parameters, and its whole Hessian."""
    model = trained("wrn10-1", 1)
    hessian = hessian_of(model)
    return model, hessian @ np.eye(hessian.shape[0])


def test_the_spectrum_is_that_of_the_dense_hessian(flatlab, small):
    model, dense = small
    save(model)
    found = flatlab(f"sharpness {MODEL} --measure spectrum --samples 30")["spectrum"]
    values, vectors = np.linalg.eigh(dense)
    assert found["converged"]
    assert found["eigenvalues"] == pytest.approx(values[:-11:-1], rel=5e-3, abs=2e-4 * values[-1])

    starts = np.stack([normals(0, LANCZOS_START, it, len(dense)) for it in (0, 1)])
    shares = ((starts @ vectors) ** 2 / (starts**2).sum(1, keepdims=True)).mean(0)
    nodes, weights = (np.array(found["density"][key]) for key in ("eigenvalues", "weights"))
    for power in range(5):
        assert weights @ nodes**power == pytest.approx(shares @ values**power, rel=5e-3)
    for level in values[-1] * np.array([0.01, 0.1]):
        assert weights[nodes > level].sum() == pytest.approx((values > level).mean(), abs=0.03)

    signs = np.sign([normals(0, TRACE_PROBE, it, len(dense)) for it in range(30)])
    terms, start = (signs * (signs @ dense)).mean(0), 0
    owners = [(name, it) for name, it in model.named_modules() if [*it.parameters(recurse=False)]]
    for layer, (name, module) in zip(found["layers"], owners, strict=True):
        own = slice(start, start := start + sum(it.numel() for it in module.parameters()))
        assert (layer["name"], layer["parameters"]) == (name, own.stop - own.start)
        assert layer["trace"] == pytest.approx(terms[own].sum(), abs=1e-3 * values[-1])
        assert abs(layer["trace"] - dense.diagonal()[own].sum()) < 4 * layer["trace_error"]
    assert found["trace"] == pytest.approx(sum(it["trace"] for it in found["layers"]))


@pytest.mark.parametrize(("width", "steps", "count"), [(6, 40, 10), (192, 8, 1)])
def test_a_transformers_hessian_is_that_of_double_backward(flatlab, width, steps, count):
    model = trained("vit-tiny", width, steps=steps)
    save(model)
    expected = eigsh(hessian_of(model), count, which="LA", tol=1e-3, ncv=2 * count + 6)[0][::-1]
    measure = "spectrum" if count > 1 else "hessian"
    found = flatlab(f"sharpness {MODEL} --measure {measure} --samples 1 --iterations 20")[measure]
    top = found["eigenvalues"] if count > 1 else [found["top_eigenvalue"]]
    print(np.abs(top / expected - 1).max())
    assert top == pytest.approx(expected, rel=0.01)


def test_the_worst_case_is_scipys_and_far_above_any_random_draw(flatlab):
    model, radius = trained("vit-tiny", 3), 0.02
    save(model)
    found = flatlab(f"sharpness {MODEL} --measure worst-case --radius {radius}")
    centre = parameters_to_vector(model.parameters()).detach()

    def fall(direction):
        direction = torch.tensor(direction)
        unit = direction / direction.norm()
        vector_to_parameters(centre + radius * unit, model.parameters())
        loss = cross_entropy(model(IMAGES), LABELS)
        gradient = parameters_to_vector(torch.autograd.grad(loss, [*model.parameters()]))
        tangent = (gradient - (gradient @ unit) * unit) * radius / direction.norm()
        return found["base_loss"] - loss.item(), -tangent.numpy()

    start = np.random.default_rng(0).normal(size=len(centre)) / len(centre) ** 0.5
    options = {"gtol": 1e-9, "maxiter": 60}
    best = -optimize.minimize(fall, start, jac=True, method="L-BFGS-B", options=options).fun
    assert found["worst-case"]["value"] == pytest.approx(best, rel=0.01)
    assert best > 10 * -fall(start)[0]


def test_a_path_has_pytorchs_losses_between_two_state_dicts(flatlab, small):
    model, other = copy.deepcopy(small[0]), trained("wrn10-1", 1, seed=1)
    save(model)
    save(other, "other.pt")
    found = flatlab(f"sharpness {MODEL} --measure path --to other.pt --points 5")["path"]
    ends, losses = [copy.deepcopy(it.state_dict()) for it in (model, other)], []
    for share in np.linspace(0, 1, 5):
        model.load_state_dict(
            {k: it * (1 - share) + ends[1][k] * share for k, it in ends[0].items()}
        )
        losses.append(cross_entropy(model(IMAGES), LABELS).item())
    assert found["offsets"] == [0, 0.25, 0.5, 0.75, 1]
    assert found["losses"] == pytest.approx(losses, rel=1e-4)
    barrier = max(losses - np.linspace(losses[0], losses[-1], 5))
    assert barrier > 0.1 and found["barrier"] == pytest.approx(barrier, rel=1e-3)
