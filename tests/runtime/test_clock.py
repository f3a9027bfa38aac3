"""The seconds that a run reports."""

import time

from flax import nnx

import digits_jax

PAUSE = 0.05  # In seconds.


@digits_jax.register_model("slow_to_trace")
class SlowToTrace(nnx.Module):
    """No other test has this network, so its first run must compile."""

    def __init__(self, config, image_shape, classes, *, rngs):
        self.output = nnx.Linear(784, classes, rngs=rngs)

    def __call__(self, images):
        time.sleep(PAUSE)  # This runs only while JAX traces the network, to compile it.
        return self.output(images.reshape(len(images), -1))


def test_compiling_is_counted_apart_and_only_when_it_happens(digits):
    fields = {"model.name": "slow_to_trace", "train.epochs": 5}
    config = digits_jax.default_config()
    config.update_from_flattened_dict(fields)
    first = digits_jax.train(config, data=digits).results["seconds"]
    second = digits_jax.train(config, data=digits).results["seconds"]
    assert first["compile"] >= 2 * PAUSE  # It is traced to train, and again to evaluate.
    assert second["compile"] == 0
    phases = [first[name] for name in ("load", "compile", "train", "evaluate")]
    assert min(phases) > 0
    assert sum(phases) <= first["total"]  # No second is counted twice.
