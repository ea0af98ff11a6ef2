"""SAM as its paper defines it, on flat weights; and a DDP process that is held to it."""

import sys
from functools import partial

import torch
from torch import distributed, nn
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import parameters_to_vector

from flatlab import SAM

RHO, LR = 0.5, 0.1
X = torch.randn(12, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
Y = torch.arange(12) % 3


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3)).double()


def with_batch_norm():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, 3)).double()


def flat(model):
    return parameters_to_vector(model.parameters()).detach()


def loss_of(model, rows=slice(None)):
    return cross_entropy(model(X[rows]), Y[rows])


def sam_gradient(w, rows=slice(None), adaptive=False):
    """Of `network`, written out."""

    def loss(w):
        first, first_bias, second, second_bias = w.split([20, 5, 15, 3])
        hidden = torch.tanh(X[rows] @ first.view(5, 4).T + first_bias)
        return cross_entropy(hidden @ second.view(3, 5).T + second_bias, Y[rows])

    t = w.abs() + 0.01 if adaptive else torch.ones_like(w)
    t[20:25] = t[40:] = 1
    g = torch.func.grad(loss)(w)
    return torch.func.grad(loss)(w + RHO * t * t * g / (t * g).norm())


def process(rank, folder):
    """Two steps of two micro-batches, in each way. Saves the weights, and counts reductions."""
    store = distributed.FileStore(f"{folder}/store", 2)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    found = {}
    for shared in (True, False):
        for option in ("broadcast_buffers", "gradient_as_bucket_view", "find_unused_parameters"):
            model, reductions = DistributedDataParallel(network(), **{option: True}), []

            def average(reductions, bucket):
                reductions.append(bucket.index())
                work = distributed.all_reduce(bucket.buffer().div_(2), async_op=True)
                return work.get_future().then(lambda done: done.value()[0])

            model.register_comm_hook(reductions, average)
            sam = SAM(model, torch.optim.SGD(model.parameters(), LR), RHO, shared=shared)
            for _ in range(2):
                starts = (6 * rank, 6 * rank + 3)
                sam.step(*(partial(loss_of, model, slice(at, at + 3)) for at in starts))
            found[shared, option] = flat(model), len(reductions)
    model = DistributedDataParallel(with_batch_norm())
    sam = SAM(model, torch.optim.SGD(model.parameters(), LR), RHO)
    sam.step(partial(loss_of, model, slice(6 * rank, 6 * rank + 6)))
    torch.save((found, dict(model.module.named_buffers())), f"{folder}/{rank}.pt")
    distributed.destroy_process_group()


if __name__ == "__main__":
    process(int(sys.argv[1]), sys.argv[2])
