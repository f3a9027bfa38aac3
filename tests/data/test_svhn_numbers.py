"""Reading, caching, unpacking and downloading SVHN's whole photos, with small made-up files."""

import io
import shutil
import tarfile
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from digits_jax import load_config
from digits_jax.data.datasets import svhn_numbers, svhn_photos
from digits_jax.data.datasets.digit_struct import read_digit_struct
from digits_jax.data.loading import load_dataset
from digits_jax.errors import DataError
from digits_jax.pictures.line_decoder import convert_array_to_line
from digits_jax.runtime.progress import no_progress
from tests.data.svhn_server import serve

FOLDER = Path("data/svhn")
# Each photo has a number, the left, top, width and height of each digit, and the crop that is right
# for them, as its left, top, right and bottom. The photos are 120 wide and 60 high.
PHOTOS = [
    ("7", [(40, 20, 20, 20)], (37, 17, 63, 43)),
    ("205", [(20, 10, 20, 30), (40, 15, 20, 35), (60, 12, 20, 30)], (11, 4, 89, 56)),
    ("10", [(-1, -2, 20, 40), (19, 0, 20, 38)], (0, 0, 45, 44)),
    ("135458", [(70 + 10 * place, 30, 10, 40) for place in range(6)], (61, 24, 120, 60)),
    ("0", [(200, 10, 20, 20)], (0, 0, 120, 60)),
]
PIXELS = np.random.default_rng(0).integers(0, 256, (2, len(PHOTOS), 60, 120, 3), np.uint8)
PIXELS[:, 0] = PIXELS[:, 0, ..., :1]  # One photo is grey, so its line has only one channel.
PIXELS_BY_SPLIT = {"train": PIXELS[0], "test": PIXELS[1]}
NUMBERS = [number for number, _, _ in PHOTOS]


def write_digit_struct(path, numbers=NUMBERS, name_format="{}.png"):
    """Write the labels as MATLAB does: references for several digits, and 10 for a zero."""
    with h5py.File(path, "w", userblock_size=512) as file:
        store = file.create_group("#refs#")

        def refer(values):
            return store.create_dataset(str(len(store)), data=values).ref

        names = file.create_dataset("digitStruct/name", (len(numbers), 1), h5py.ref_dtype)
        groups = file.create_dataset("digitStruct/bbox", (len(numbers), 1), h5py.ref_dtype)
        for row, (number, (_, boxes, _)) in enumerate(zip(numbers, PHOTOS, strict=True)):
            name = name_format.format(row + 1)
            names[row, 0] = refer(np.array([[ord(letter)] for letter in name], np.uint16))
            fields = dict(zip(("left", "top", "width", "height"), np.transpose(boxes), strict=True))
            fields["label"] = [int(digit, 16) or 10 for digit in number]
            group = store.create_group(str(len(store)))
            for field, values in fields.items():
                if len(values) == 1:
                    group[field] = [[float(values[0])]]
                else:
                    references = [[refer([[float(value)]])] for value in values]
                    group[field] = np.array(references, h5py.ref_dtype)
            groups[row, 0] = group.ref


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """A folder with the two folders of photos, and an archive of each."""
    home = tmp_path_factory.mktemp("svhn")
    for split, photos in PIXELS_BY_SPLIT.items():
        (home / split).mkdir()
        write_digit_struct(home / split / "digitStruct.mat")
        for number, pixels in enumerate(photos, start=1):
            Image.fromarray(pixels).save(home / split / f"{number}.png")
        with tarfile.open(home / f"{split}.tar.gz", "w:gz") as archive:
            archive.add(home / split, split)
    return home


@pytest.fixture
def _own_folders(originals):
    shutil.copytree(originals, FOLDER, ignore=shutil.ignore_patterns("*.gz"))


@pytest.fixture
def _own_archives(originals):
    shutil.copytree(originals, FOLDER, ignore=shutil.ignore_patterns("train", "test"))


@pytest.fixture
def server(originals, monkeypatch):
    contents = {name: (originals / name).read_bytes() for name in ("train.tar.gz", "test.tar.gz")}
    with serve(contents, monkeypatch) as server:
        monkeypatch.setattr(svhn_photos, "ARCHIVES", server.files)
        yield server


def load(height=32, progress=no_progress, task="sequence"):
    """Load the data set, as a run would."""
    fields = {"data.picture_size": (height,), "data.validation_fraction": 0.0}
    return load_dataset(load_config("svhn_numbers_fast", fields).data, progress, task=task)


def check(dataset, height=32):
    """Check every line and label against the crops that were worked out by hand."""
    for name, photos in PIXELS_BY_SPLIT.items():
        split = dataset.splits[name]
        assert split.labels.tolist() == NUMBERS
        for line, pixels, (_, _, crop) in zip(split.images, photos, PHOTOS, strict=True):
            left, top, right, bottom = crop
            expected = convert_array_to_line(pixels[top:bottom, left:right], height)
            assert_array_equal(line, np.broadcast_to(expected, (*expected.shape[:2], 3)))


def list_folder():
    return sorted(path.name for path in FOLDER.iterdir())


def test_the_boxes_are_read_as_they_are(originals):
    photos = list(read_digit_struct(originals / "train/digitStruct.mat", no_progress))
    assert [photo.name for photo in photos] == ["1.png", "2.png", "3.png", "4.png", "5.png"]
    for photo, (number, boxes, _) in zip(photos, PHOTOS, strict=True):
        assert photo.number == number
        assert_array_equal(photo.boxes, boxes)


@pytest.mark.usefixtures("_own_folders")
def test_photos_are_cropped_once_for_each_height():
    for height in (32, 48):
        check(load(height), height)
    for photo in FOLDER.glob("*/*.png"):
        photo.unlink()
    for height in (32, 48):
        check(load(height), height)
    with pytest.raises(DataError, match=r"Can't read .*1\.png"):
        load(40)


@pytest.mark.usefixtures("_own_folders")
def test_new_labels_or_a_new_crop_renew_the_cache(monkeypatch):
    load()
    write_digit_struct(FOLDER / "test/digitStruct.mat", ["8", *NUMBERS[1:]])
    assert load().test.labels[0] == "8"
    monkeypatch.setattr(svhn_numbers, "MARGIN", 0)
    tight = convert_array_to_line(PIXELS[0, 1, 10:50, 20:80], 32)
    assert_array_equal(load().train.images[1], tight)


@pytest.mark.usefixtures("_own_folders")
@pytest.mark.parametrize("damage", ["empty", "cut", "changed"])
def test_a_damaged_cache_is_made_again(damage):
    load()
    cache = FOLDER / "train_lines_32.npz"
    whole = cache.read_bytes()
    changed = whole[:5000] + bytes(100) + whole[5100:]
    cache.write_bytes({"empty": b"", "cut": whole[:5000], "changed": changed}[damage])
    check(load())
    assert cache.read_bytes()[5000:5100] == whole[5000:5100]


@pytest.mark.usefixtures("_own_folders")
def test_a_read_only_folder_still_loads(monkeypatch, caplog):
    def refuse(*_, **__):  # Permissions wouldn't stop root, or anyone on Windows.
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "mkdtemp", refuse)
    check(load())
    assert "train_lines_32.npz: Permission denied" in caplog.text
    assert list_folder() == ["test", "train"]


@pytest.mark.usefixtures("_own_folders")
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "has no digitStruct.mat"),
        (lambda path: path.write_bytes(b"MATLAB"), r"Can't read .*digitStruct\.mat"),
        (lambda path: write_digit_struct(path, ["c", *NUMBERS[1:]]), "labels of 1.png"),
        (lambda path: write_digit_struct(path, name_format="../test/{}.png"), "its own folder"),
    ],
)
def test_bad_labels_are_explained(spoil, message):
    spoil(FOLDER / "train/digitStruct.mat")
    with pytest.raises(DataError, match=message):
        load()


def test_a_classifier_is_told_what_to_use():
    with pytest.raises(DataError, match="shows whole numbers"):
        load(task="classification")


@pytest.mark.usefixtures("_own_archives")
def test_an_interrupted_unpacking_leaves_nothing_and_is_done_again():
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(progress=interrupt)
    assert list_folder() == ["test.tar.gz", "train.tar.gz"]
    check(load())


@pytest.mark.usefixtures("_own_archives")
@pytest.mark.parametrize("damage", ["cut", "changed", "another split"])
def test_a_bad_archive_is_named_and_not_unpacked(damage):
    whole = (FOLDER / "train.tar.gz").read_bytes()
    contents = {
        "cut": whole[:-5000],
        "changed": whole[:30_000] + bytes(10) + whole[30_010:],
        "another split": (FOLDER / "test.tar.gz").read_bytes(),
    }
    (FOLDER / "train.tar.gz").write_bytes(contents[damage])
    with pytest.raises(DataError, match=r"Can't read .*train\.tar\.gz"):
        load()
    assert list_folder() == ["test.tar.gz", "train.tar.gz"]


@pytest.mark.usefixtures("_own_archives")
def test_only_photos_and_labels_are_unpacked(originals):
    link = tarfile.TarInfo("train/9.png")
    link.type = tarfile.SYMTYPE
    link.linkname = "../../elsewhere"
    with tarfile.open(FOLDER / "train.tar.gz", "w:gz") as archive:
        archive.addfile(link)
        for name in ("../../8.png", "train/../../8.png", "train/see_bboxes.m"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        archive.add(originals / "train", "./train")
    check(load())
    assert len(list(FOLDER.glob("train/*"))) == len(PHOTOS) + 1
    assert not list(Path().rglob("8.png"))


def test_only_what_is_missing_is_downloaded(server):
    check(load())
    assert server.requests == 2
    for archive in FOLDER.glob("*.gz"):
        archive.unlink()
    shutil.rmtree(FOLDER / "test")
    check(load())
    assert server.requests == 3


def test_a_download_with_the_wrong_checksum_is_not_kept(server):
    server.fault = "corrupt"
    with pytest.raises(DataError, match=r"(?s)checksum.*Put train\.tar\.gz and test\.tar\.gz"):
        load()
    assert list_folder() == []
