"""The trainer's methods and networks in PyTorch, against which the trainer is tested.

The `flatlab` binary carries this folder, to time PyTorch where the package is not installed. So it
imports only torch, torchvision and its own files.
"""
