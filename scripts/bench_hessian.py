"""Times the top eigenvalue and the trace of a ResNet-18's Hessian, in flatlab and in three peers.

Usage, on Linux, after `pip install ./python -r scripts/hessian_peers.txt`:
    python scripts/bench_hessian.py [--images N] [--batch-size N]

Each tool runs in a process of its own. Accuracy is held equal: every trace is Hutchinson's, from
the same number of random signs, and an eigenvalue that is over 1% from the reference is refused.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import flatlab
from flatlab.twin.resnet import resnet

CLASSES, TOLERANCE = 100, 0.01
Batches = list[tuple[Tensor, Tensor]]
Job = argparse.Namespace


class Meter:
    """Counts the products with the Hessian, and notes when the eigenvalue's part is over."""

    def __init__(self) -> None:
        self.products, self.start = 0, time.process_time()
        self.first_part: tuple[int, float] | None = None

    def before(self, owner: Any, name: str, action: Callable[[], None]) -> None:
        original = getattr(owner, name)

        def watched(*arguments: Any, **options: Any) -> Any:
            action()
            return original(*arguments, **options)

        setattr(owner, name, watched)

    def count(self) -> None:
        self.products += 1

    def begin_trace(self) -> None:
        self.first_part = self.first_part or (self.products, time.process_time())


def with_flatlab(model: nn.Module, data: Batches, job: Job, meter: Meter) -> tuple[float, float]:
    kind = import_module("flatlab._sharpness.hessian").Hessian
    meter.before(kind, "times", meter.count)
    measures: Any = import_module("flatlab._sharpness.measures")
    lanczos = measures.lanczos

    def then_trace(*arguments: Any) -> Any:
        ends = lanczos(*arguments)
        meter.begin_trace()
        return ends

    measures.lanczos = then_trace
    found = flatlab.sharpness(
        model, data, "hessian", iterations=job.iterations, samples=job.probes, progress=False
    )
    return found["hessian"]["top_eigenvalue"], found["hessian"]["trace"]


def with_pyhessian(model: nn.Module, data: Batches, job: Job, meter: Meter) -> tuple[float, float]:
    module = sys.modules["pyhessian.hessian"]
    meter.before(module, "hessian_vector_product", meter.count)
    meter.before(module.hessian, "dataloader_hv_product", meter.count)
    # Given a lone batch as such, it keeps that batch's graph.
    source = {"data": data[0]} if len(data) == 1 else {"dataloader": data}
    hessian = module.hessian(model, cross_entropy, cuda=False, **source)
    # Its tolerance is on the change in one iteration, and at 1% it stops several percent short.
    top = hessian.eigenvalues(tol=TOLERANCE / 10)[0][0]
    meter.begin_trace()
    samples = hessian.trace(maxIter=job.probes, tol=-float("inf"))
    return top, sum(samples) / len(samples)


def with_eigenthings(
    model: nn.Module, data: Batches, job: Job, meter: Meter
) -> tuple[float, float]:
    peer = sys.modules["hessian_eigenthings"]
    hessian = peer.HessianOperator(model, data, peer.supervised_loss(cross_entropy))
    meter.before(hessian, "matvec", meter.count)
    options = {"k": 1, "which": "LA", "reorthogonalize": False, "seed": 0}
    top = peer.lanczos(hessian, max_iter=job.iterations, **options).eigenvalues.item()
    meter.begin_trace()
    return top, peer.trace(hessian, num_matvecs=job.probes, method="hutchinson", seed=0).estimate


def with_curvlinops(model: nn.Module, data: Batches, job: Job, meter: Meter) -> tuple[float, float]:
    peer, linalg = sys.modules["curvlinops"], import_module("scipy.sparse.linalg")
    hessian = peer.HessianLinearOperator(
        model, nn.CrossEntropyLoss(), list(model.parameters()), data, check_deterministic=False
    )
    meter.before(hessian, "_matmat", meter.count)
    # ARPACK takes one product more than its basis holds. This tolerance spares it any restart.
    start = torch.randn(hessian.shape[0]).numpy()
    options = {"which": "LA", "ncv": job.iterations - 1, "tol": 1, "return_eigenvectors": False}
    top = linalg.eigsh(hessian.to_scipy(), 1, v0=start, **options)[0]
    meter.begin_trace()
    return float(top), peer.hutchinson_trace(hessian, job.probes).item()


# For each tool, the module that is imported before the clock starts, and how it is called.
TOOLS = {
    "flatlab": ("flatlab._sharpness", with_flatlab),
    "PyHessian": ("pyhessian", with_pyhessian),
    "hessian-eigenthings": ("hessian_eigenthings", with_eigenthings),
    "curvlinops": ("curvlinops", with_curvlinops),
}


def megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def measure(job: Job) -> dict[str, float]:
    warnings.simplefilter("ignore")
    module, function = TOOLS[job.tool]
    import_module(module)
    model, data = torch.load(job.subject, weights_only=False)
    torch.manual_seed(0)
    resident, meter = megabytes("VmRSS"), Meter()
    top, trace = function(model, data, job, meter)
    assert meter.first_part
    products, middle = meter.first_part
    return {
        "top": top,
        "trace": trace,
        "products": products,
        "top_seconds": middle - meter.start,
        "trace_seconds": time.process_time() - middle,
        "seconds": time.process_time() - meter.start,
        "megabytes": megabytes("VmHWM") - resident,
    }


def subject(job: Job) -> tuple[nn.Module, Batches]:
    """A network after ten steps on random images, which give batch norm its statistics."""
    torch.manual_seed(0)
    model = resnet("resnet18", 64, CLASSES)
    images, labels = torch.randn(job.images, 3, 32, 32), torch.randint(CLASSES, (job.images,))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.001)
    for _ in range(10):
        torch.autograd.backward(cross_entropy(model(images), labels))
        optimiser.step()
        optimiser.zero_grad()
    torch.optim.swa_utils.update_bn([images], model)
    parts = torch.split(images, job.batch_size), torch.split(labels, job.batch_size)
    return model.eval(), list(zip(*parts, strict=True))


def race(job: Job, path: str) -> None:
    model, data = subject(job)
    torch.save((model, data), path)
    settings: dict[str, Any] = {"iterations": 2 * job.iterations, "samples": 1, "seed": 1}
    reference = flatlab.sharpness(model, data, "hessian", progress=False, **settings)["hessian"]
    top, residual = reference["top_eigenvalue"], reference["top_residual"]
    print(f"The reference eigenvalue is {top:.5g}, with a residual of {residual:.1e}.")
    found = {}
    for tool in TOOLS:
        line = [sys.executable, __file__, *sys.argv[1:], "--tool", tool, "--subject", path]
        it = found[tool] = json.loads(subprocess.check_output(line))
        error = abs(it["top"] / top - 1)
        print(
            f"{tool}: the eigenvalue to {error:.3%} in {it['products']} products and "
            f"{it['top_seconds']:.1f} s; a trace of {it['trace']:.4g} in "
            f"{it['trace_seconds']:.1f} s; {it['megabytes']:.0f} MB",
            flush=True,
        )
        if error > TOLERANCE:
            sys.exit("That is not accurate enough: raise --iterations.")
    ours = found.pop("flatlab")
    for key in ("top_seconds", "trace_seconds", "seconds", "megabytes"):
        best = min(it[key] for it in found.values())
        print(f"{key}: flatlab takes {ours[key] / best:.2f}× the best peer's")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the Hessian's measures beside peers.")
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--iterations", type=int, default=16, help="of Lanczos's method")
    parser.add_argument("--probes", type=int, default=8, help="of the trace")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--tool", help=argparse.SUPPRESS)
    parser.add_argument("--subject", help=argparse.SUPPRESS)
    job = parser.parse_args()
    torch.set_num_threads(job.threads)
    if job.tool:
        print(json.dumps(measure(job)))
    else:
        with tempfile.TemporaryDirectory() as folder:
            race(job, f"{folder}/subject.pt")


if __name__ == "__main__":
    main()
