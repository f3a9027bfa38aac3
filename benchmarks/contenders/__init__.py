"""One module a framework. A peer imports nothing from digits_jax, so it pays for no JAX."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Contender:
    name: str
    module: str
    package: str  # It must be importable.
    options: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    python: str = sys.executable


# glibc keeps freed memory, as the allocators that PyTorch's tuning guide recommends do.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**30)}

OURS = Contender("digits_jax", "ours", "jax")
TENSORFLOW = Contender("TensorFlow v1", "tensorflow_v1", "tensorflow")
NUMPY = Contender("NumPy", "numpy_loop", "numpy")
KERAS = Contender("Keras", "keras_fit", "keras", {}, {"KERAS_BACKEND": "tensorflow"})
FLAX = Contender("stock Flax", "stock_flax", "flax")
PYTORCH = Contender("PyTorch", "pytorch", "torch")
PYTORCH_TUNED = Contender("PyTorch tuned", "pytorch", "torch", {"tuned": True}, _KEEP_MEMORY)
PYTORCH_COMPILED = Contender(
    "PyTorch compiled", "pytorch", "torch", {"tuned": True, "compiled": True}, _KEEP_MEMORY
)
PYTORCH_KNN = Contender("PyTorch", "pytorch", "torch", {}, _KEEP_MEMORY)
FAISS = Contender("Faiss", "faiss_flat", "faiss")
FAISS_TUNED = Contender("Faiss tuned", "faiss_flat", "faiss", {"block": 2000})
SCIKIT_LEARN = Contender("scikit-learn", "scikit_learn", "sklearn")
PYTORCH_MNIST = Contender("PyTorch, one epoch", "pytorch_recipes", "torch", {}, _KEEP_MEMORY)
PYTORCH_SVHN = Contender("PyTorch ConvNet", "pytorch_recipes", "torch", {}, _KEEP_MEMORY)
PYTORCH_OURS = Contender("our recipe in PyTorch", "pytorch_convnet", "torch", {}, _KEEP_MEMORY)
FLAX_EXAMPLE = Contender("Flax's example", "flax_example", "flax")
PYTORCH_PREDICTING = Contender(
    "PyTorch tuned", "predicting", "torch", {"runtime": "pytorch"}, _KEEP_MEMORY
)
ONNX_RUNTIME = Contender("ONNX Runtime", "predicting", "onnxruntime", {"runtime": "onnx"})
ONNX_EXPORTED = Contender(
    "ONNX Runtime, our export", "predicting", "onnxruntime", {"runtime": "exported"}
)
PROCESS = Contender("a process", "process", "jax")
