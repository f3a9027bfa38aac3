"""A few runs on whatever devices and processes it is given, as a line of JSON."""

import argparse
import json
import tempfile

import jax
import numpy as np
from flax import nnx

import digits_jax
from digits_jax.data.datasets import mnist
from digits_jax.evaluation.eval_step import map_batches
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.ops.neighbours import find_nearest
from digits_jax.training import loop
from tests.lines import TINY, make_strings

# No size divides by 2 or 4. The rate is low, since a high one soon magnifies rounding.
NETWORK = {
    "model.filters": (8,),
    "model.hidden_sizes": (32,),
    "model.batch_norm": True,
    "model.dropout": 0.2,
    "augment.shift": 0.05,
    "optimizer.name": "sgd",
    "optimizer.learning_rate": 1e-3,
    "train.batch_size": 51,
    "train.steps_per_epoch": 20,
    "train.epochs": 1,
}


def neighbours(graph, variables, images):
    module = nnx.merge(graph, variables)
    knn = module.body
    queries = knn.features(module.preprocess(images))
    return find_nearest(knn.examples.get_value(), knn.index.get_value(), queries, 5)


def measure():
    images, labels, *_ = mnist.load_official()["test"]
    data = {"train": (images[:701], labels[:701]), "test": (images[701:1000], labels[701:1000])}
    chunk, devices, losses = loop.train_chunk, set(), []

    def watched(*arguments):
        state, metrics = chunk(*arguments)
        devices.update(state.step.sharding.device_set)
        losses.extend(np.asarray(metrics.loss).tolist())
        return state, metrics

    def train(recipe, fields, data=data):
        config = digits_jax.load_config(recipe, {"run.report": False, **fields})
        with tempfile.TemporaryDirectory() as folder:
            return digits_jax.train(config, folder, data=data)

    loop.train_chunk = watched
    try:
        network = train("mnist_cnn", NETWORK)
    finally:
        loop.train_chunk = chunk
    knn = train("mnist_knn", {"model.k": 5})
    search = TrainedModel(knn.predictor.spec, knn.predictor.module)
    step = jax.jit(neighbours, static_argnums=0)
    found = map_batches(step, search.module, search.mesh, data["test"][0][..., None])
    short = {"train.steps_per_epoch": 60, "train.epochs": 1, "train.batch_size": 15}
    slowly = {"optimizer.name": "adam", "optimizer.learning_rate": 0.01}
    reader = train(
        "svhn_numbers_fast", TINY | short | slowly, make_strings(201, alphabet="01", lengths=(2, 2))
    )
    return {
        "reader_loss": reader.results["loss"],
        "losses": losses,
        "test_loss": network.results["loss"],
        "devices": [len(devices), search.mesh.size, network.results["device"]["count"]],
        "neighbours": np.concatenate(list(found)).tolist(),
        "confusion": knn.results["confusion"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for flag, kind in (("--coordinator", str), ("--processes", int), ("--process-id", int)):
        parser.add_argument(flag, type=kind)
    digits_jax.configure()
    if (flags := parser.parse_args()).coordinator:
        digits_jax.connect(**vars(flags))
    print("RESULT", json.dumps(measure()), flush=True)
