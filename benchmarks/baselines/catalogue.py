"""The list of baselines: every program that a benchmark can time, and how it is set up.

Each entry names its module as text, so reading this list imports none of the libraries.
docs/benchmarks.md and docs/records.md describe the settings of each.
"""

import subprocess
from dataclasses import replace

from benchmarks.harness.jobs import Baseline
from digits_jax.errors import ConfigError

# These make the C library on Linux keep freed memory for reuse, and not hand it back to the system.
# The memory allocators that PyTorch's tuning guide recommends do the same.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**30)}

OURS = Baseline("digits_jax", "benchmarks.baselines.ours", "jax")
PYTHON_COMMANDS = Baseline("a process", "benchmarks.baselines.process", "jax")

# These train the same network as digits_jax, from the same weights and on the same batches.
TENSORFLOW = Baseline("TensorFlow v1", "benchmarks.baselines.tensorflow_v1", "tensorflow")
NUMPY = Baseline("NumPy", "benchmarks.baselines.numpy_loop", "numpy")
KERAS = Baseline(
    "Keras", "benchmarks.baselines.keras_fit", "keras", environment={"KERAS_BACKEND": "tensorflow"}
)
FLAX = Baseline("stock Flax", "benchmarks.baselines.stock_flax", "flax")
PYTORCH = Baseline("PyTorch", "benchmarks.baselines.pytorch.training", "torch")
PYTORCH_TUNED = replace(
    PYTORCH, name="PyTorch tuned", options={"tuned": True}, environment=_KEEP_FREED_MEMORY
)
PYTORCH_COMPILED = replace(
    PYTORCH_TUNED, name="PyTorch compiled", options={"tuned": True, "compiled": True}
)

# These classify images by their k nearest neighbours (KNN).
PYTORCH_KNN = Baseline(
    "PyTorch", "benchmarks.baselines.pytorch.knn", "torch", environment=_KEEP_FREED_MEMORY
)
FAISS = Baseline("Faiss", "benchmarks.baselines.faiss_knn", "faiss")
FAISS_TUNED = replace(FAISS, name="Faiss tuned", options={"block_size": 2000})
SCIKIT_LEARN = Baseline("scikit-learn", "benchmarks.baselines.sklearn_knn", "sklearn")

# These run a whole recipe, to compare the time that it takes to reach a good accuracy.
PYTORCH_MNIST = Baseline(
    "PyTorch, one epoch",
    "benchmarks.baselines.pytorch.recipes",
    "torch",
    environment=_KEEP_FREED_MEMORY,
)
PYTORCH_SVHN = replace(PYTORCH_MNIST, name="PyTorch ConvNet")
PYTORCH_OUR_RECIPE = Baseline(
    "our recipe in PyTorch",
    "benchmarks.baselines.pytorch.convnet",
    "torch",
    environment=_KEEP_FREED_MEMORY,
)
FLAX_EXAMPLE = Baseline("Flax's example", "benchmarks.baselines.flax_example", "flax")

# These train a reader of whole numbers, on the same batches.
OUR_READER = replace(OURS, module="benchmarks.baselines.our_reader")
PYTORCH_READER = replace(PYTORCH_OUR_RECIPE, module="benchmarks.baselines.pytorch.reader")

# These predict with the weights of one of the models that come with digits_jax.
PYTORCH_PREDICTION = Baseline(
    "PyTorch tuned",
    "benchmarks.baselines.pytorch.prediction",
    "torch",
    environment=_KEEP_FREED_MEMORY,
)
ONNX_RUNTIME = Baseline(
    "ONNX Runtime", "benchmarks.baselines.onnx_runtime", "onnxruntime", {"exporter": "pytorch"}
)
ONNX_OUR_EXPORT = replace(
    ONNX_RUNTIME, name="ONNX Runtime, our export", options={"exporter": "digits_jax"}
)


def ours_under(python: str) -> Baseline:
    """Enter digits_jax a second time, under a Python that has another version of JAX.

    Args:
        python: The path of the other Python interpreter.

    Returns:
        A baseline that is named after that interpreter's version of JAX.

    Raises:
        ConfigError: The interpreter can't be run, or can't import JAX.
    """
    command = [python, "-c", "import jax; print(jax.__version__)"]
    try:
        version = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        raise ConfigError(f"--python={python} is not a Python that has JAX.") from None
    return replace(OURS, name=f"digits_jax on JAX {version}", python=python)
