"""The baselines in PyTorch. Importing any of them selects the GPU, if there is one.

Two of PyTorch's own ways to go faster appear throughout:

- *Channels-last* keeps an image in memory as (height, width, channels), which makes convolutions
  faster. The tensor's axes still read (batch, channels, height, width).
- A *fused* optimizer updates the weights in one operation, and not in many small ones.
"""

import torch

if torch.cuda.is_available():
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True  # Try each convolution algorithm, and keep the fastest.
