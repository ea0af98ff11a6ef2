"""Networks that are small enough for a dense Hessian, each with its data in one batch."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, scaled_dot_product_attention
from torch.nn.utils import parametrizations, prune
from torch.utils.checkpoint import checkpoint

COUNT = 11


def classes():
    return torch.arange(COUNT) % 3


def mlp():
    model = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Dropout(), nn.Linear(5, 3))
    return model, torch.randn(COUNT, 4), classes()


class Convolutional(nn.Module):
    """With a kernel that is used twice, one that is computed, and a parameter that is unused."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(1, 2, 3, padding=1, bias=False),
            nn.BatchNorm2d(2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
        )
        self.twice = nn.Conv2d(2, 2, 3, padding=2, dilation=2, groups=2, bias=False)
        self.head = nn.Sequential(
            parametrizations.weight_norm(nn.Conv2d(2, 2, 2, stride=2)),
            nn.BatchNorm2d(2, affine=False),
            nn.SiLU(),
            nn.Conv2d(2, 2, 2, padding=1, padding_mode="reflect"),
            nn.Flatten(2),
            nn.Conv1d(2, 3, 1),
        )
        self.unused = nn.Parameter(torch.ones(2))

    def forward(self, images):
        x = self.stem(images)
        y = self.twice(self.twice(x).tanh_())
        y += x
        return self.head(y).mean(2)


def convolutional():
    model, images = Convolutional(), torch.randn(COUNT, 1, 8, 8)
    for _ in range(5):
        model(images)
    return model, images, classes()


class Transformer(nn.Module):
    """It masks the padding, and its embedding is also its last layer."""

    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(6, 4), nn.Linear(4, 6, bias=False)
        self.head.weight = self.embedding.weight
        layer = nn.TransformerEncoderLayer(4, 2, 4, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1)

    def forward(self, tokens):
        x = self.encoder(self.embedding(tokens), src_key_padding_mask=tokens == 0)[:, None]
        return self.head(scaled_dot_product_attention(x, x, x, is_causal=True)[:, 0])


def transformer():
    tokens = torch.randint(1, 6, (COUNT, 5)) * (torch.arange(5) <= torch.arange(COUNT)[:, None] % 5)
    return Transformer(), tokens, torch.randint(6, tokens.shape).masked_fill(tokens == 0, -100)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 3, batch_first=True)

    def forward(self, x):
        return self.lstm(x)[0][:, -1]


def recurrent():
    return Recurrent(), torch.randn(COUNT, 4, 2), classes()


def pruned():
    model, x, y = mlp()
    prune.l1_unstructured(model[0], "weight", 0.3)
    parametrizations.spectral_norm(model[3])
    return model, x, y


def partly_frozen():
    model, x, y = convolutional()
    model.stem[0].requires_grad_(False)
    model.twice.requires_grad_(False)
    return model, x, y


class Checkpointed(nn.Sequential):
    def forward(self, x):
        return checkpoint(super().forward, x, use_reentrant=False)


class Adapting(nn.Module):
    """Its logits depend on gradients that it takes itself, at its input and at its kernel."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Conv1d(1, 3, 3)

    def forward(self, x):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            y = self.layer(x).sin()
            at_x, at_w = torch.autograd.grad(y.sum(), [x, self.layer.weight], create_graph=True)
        return y.mean(2) + at_x[:, 0, :3] + at_w.sum((1, 2)) / len(x)


def adapting():
    # Equal examples keep that gradient the same for a batch of any size.
    return Adapting(), torch.randn(1, 1, 5).repeat(COUNT, 1, 1), classes()


def make(network):
    torch.manual_seed(0)
    model, x, y = network()
    return model.double(), x.double() if x.is_floating_point() else x, y


def batches(x, y, size=4):
    return list(zip(x.split(size), y.split(size), strict=True))


def loss_function(model, x, y):
    """The flat trainable weights, and the loss in evaluation mode as a function of them."""
    named = {name: it for name, it in model.named_parameters() if it.requires_grad}

    def loss(flat):
        parts = flat.split([it.numel() for it in named.values()])
        moved = {name: it.view_as(named[name]) for name, it in zip(named, parts, strict=True)}
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            logits = torch.func.functional_call(model.eval(), moved, x)
        return cross_entropy(logits.flatten(0, -2), y.flatten())

    return nn.utils.parameters_to_vector(named.values()).detach().requires_grad_(), loss
