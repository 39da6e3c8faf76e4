from importlib.util import find_spec

import pytest


@pytest.fixture
def torch(require):
    require(find_spec("torch"), "PyTorch is not installed: pip install '.[train]'")
    import torch

    return torch
