"""Getting SVHN's whole photos into the data folder, by downloading and unpacking their archives.

The photos of a split are numbered PNG files in `svhn/train` or `svhn/test`, beside a
`digitStruct.mat` that describes them.
"""

import gzip
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from digits_jax.data.datasets import svhn
from digits_jax.data.datasets.digit_struct import FILE_NAME
from digits_jax.data.datasets.download import RemoteFile
from digits_jax.errors import DataError, explain_read_errors
from digits_jax.runtime.progress import Progress

ARCHIVES = {
    "train": RemoteFile(
        "train.tar.gz",
        404_141_560,
        "4b17bb33b6cd8f963493168f80143da956f28ec406cc12f8e5745a9f91a51898",
    ),
    "test": RemoteFile(
        "test.tar.gz",
        276_555_967,
        "57ac9ceb530e4aa85b55d991be8fc49c695b3d71c6f6a88afea86549efde7fb5",
    ),
}


def fetch_photos(progress: Progress) -> dict[str, Path]:
    """Find each split's folder. A missing one is unpacked, after a download if that is needed.

    Args:
        progress: Is told how far any download and unpacking have come.

    Returns:
        The folders of the splits "train" and "test".

    Raises:
        DataError: An archive can't be downloaded or unpacked, or a folder lacks its labels.
    """
    home = svhn.get_folder()
    folders = {split: home / split for split in ARCHIVES}
    missing = [split for split, folder in folders.items() if not folder.exists()]
    svhn.download_missing([ARCHIVES[split] for split in missing], progress)
    for split in missing:
        _unpack(home / ARCHIVES[split].name, folders[split], progress)
    for split, folder in folders.items():
        if not (folder / FILE_NAME).exists():
            raise DataError(
                f"{folder} has no {FILE_NAME}. Put that file there, or move the folder away so that"
                f" it is made from {ARCHIVES[split].name}."
            )
    return folders


def _unpack(archive: Path, folder: Path, progress: Progress) -> None:
    """Unpack an archive under a temporary name, so that `folder` is either whole or absent."""
    try:
        with tempfile.TemporaryDirectory(prefix="unpacking-", dir=folder.parent) as temporary:
            unpacked = Path(temporary, folder.name)
            unpacked.mkdir()
            with explain_read_errors(archive):
                _copy_members(archive, unpacked, progress)
            if not folder.exists():  # Another run may have unpacked it in the meantime.
                unpacked.rename(folder)
    except OSError as error:
        raise DataError(f"Can't unpack {archive}: {error.strerror or error}.") from error


def _copy_members(archive: Path, folder: Path, progress: Progress) -> None:
    """Copy only the photos and their labels, so that an archive can't write anywhere else."""
    wanted = re.compile(rf"(\./)?{folder.name}/(?P<name>[0-9]+\.png|{re.escape(FILE_NAME)})")
    task = f"unpacking {archive.name}"
    size = archive.stat().st_size
    with archive.open("rb") as file, gzip.open(file) as stream:
        with tarfile.open(fileobj=stream, mode="r|") as members:
            for member in members:
                match = wanted.fullmatch(member.name)
                content = members.extractfile(member) if member.isfile() else None
                if match and content:
                    with (folder / match["name"]).open("wb") as output:
                        shutil.copyfileobj(content, output)
                    progress(task, file.tell(), size)
        stream.read()  # Gzip tests its checksum only when it reaches the end.
    progress(task, size, size)
    if not (folder / FILE_NAME).exists():
        raise ValueError(f"it has no {folder.name}/{FILE_NAME}.")
