"""Tests of how the benchmarks load data, take turns, and report what they couldn't measure."""

from dataclasses import replace

from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Job
from benchmarks.harness.seeds import SeededJob, measure_over_seeds
from benchmarks.reporting.markdown import format_page
from benchmarks.suites import recipes, scaling
from digits_jax import load_config
from digits_jax.data.dataset import Split


def test_data_is_reused_only_if_all_its_settings_are_the_same(session, small_source):
    def load(fields):
        config = load_config("mnist_dnn", {"data.source": small_source, **fields})
        return session.load_dataset(config)

    usual = load({})
    assert usual.validation is None
    assert load({"train.epochs": 1}) is usual
    assert len(load({"data.test_fraction": 0.5}).test) > len(usual.test)
    assert load({"data.validation_fraction": 0.1}).validation is not None


def test_missing_data_is_noted_once(session):
    recipes.measure(session, ["svhn_knn", "svhn_bn"])
    session.load_dataset(load_config("svhn_bn", {"data.validation_fraction": 0.1}))
    assert session.record["rows"] == []
    page = format_page(session.record)
    assert page.count("The rows on svhn_grey are left out. SVHN is missing") == 1


def test_a_baseline_that_is_not_installed_is_shown_as_such(session):
    names = {"section": "knn", "workload": "w", "baseline": "digits_jax", "round": 0}
    figures = {"steady": 1, "compile": 1, "process": 3, "memory": 1e8, "flops": 1e9}
    session.record["rows"].append(names | figures)
    absent = replace(catalogue.FAISS, package="no_such_package")
    session.measure_in_turns("knn", "w", [Job(absent, "knn", {})], rounds=1)
    assert "| Faiss | not installed |" in format_page(session.record)


def test_jobs_take_turns_for_as_many_seeds_as_their_time_allows(session, monkeypatch):
    def pretend_to_run(job, scratch, compile_cache):
        return {"compile": 5, "process": 5 + job.arguments["seconds"]}

    def job_that_takes(seconds, name, max_seeds=10):
        job = Job(catalogue.OURS, "", {"seconds": seconds})
        return SeededJob(name, lambda seed: job, max_seeds)

    monkeypatch.setattr(session, "quick", False)
    monkeypatch.setattr("benchmarks.harness.session.run_job", pretend_to_run)
    jobs = [
        job_that_takes(9, "a"),
        job_that_takes(10, "b"),
        job_that_takes(300, "c"),
        job_that_takes(1, "d", max_seeds=2),
    ]
    measure_over_seeds(session, "test", jobs[1:2])
    measure_over_seeds(session, "test", jobs)  # The seeds of "b" are not run again.
    order = " ".join(f"{row['workload']}{row['round']}" for row in session.record["rows"])
    assert order == "b0 b1 b2 a0 c0 d0 a1 d1 a2 a3 a4 a5 a6 a7 a8 a9"


def test_the_operations_of_a_training_step_are_counted(session, small_source):
    config = load_config("mnist_deep_cnn", {"data.source": small_source})
    workload = session.write_workload(config, session.load_dataset(config))
    # These are the multiplications of one image's forward pass.
    first_layer = 14 * 14 * 25 * 32
    later_layers = 4 * 4 * 25 * 32 * 64 + 256 * 1024 + 1024 * 10
    assert workload.flops_per_step() == 2 * 128 * (2 * first_layer + 3 * later_layers)


def test_a_grown_split_repeats_no_image(digits):
    images, labels = digits
    grown = scaling.resize_split(Split(images[:50], labels[:50]), 10)
    assert len({image.tobytes() for image in grown.images}) == len(grown) == 500
