"""Readers, which turn a user's data files into arrays. There is one reader for each file format.

A *split* is a part of a data set with one purpose: `train`, `validation` or `test`. Each reader has
a function `read(path, data)`, where `data` is the `config.data` section of the config. It returns a
dict from the name of each split that it found to a `RawSplit`, which holds images and labels just
as the file stores them. If a file has only one split, that split is called `train`.

Start with `paths.py`, which chooses the reader for a path.

    The readers        csv, folder, hdf5, idx, mat, npy, npz, parquet; memory for data from Python
    Tables             tables, columns, columns_by_name, columns_by_position, csv_preview
    Folders            listing, picture_folder, label_table, pictures
    What names mean    file_formats, names, named_arrays, label_files, splits
    Other steps        opening, limits, mat_headers, concatenation, unused

When a reader meets a bad file, it raises a `ValueError` whose message is the end of a sentence,
such as "it holds no images." `read_path` turns that into a `DataError` which names the file:
"Can't read train.csv: it holds no images."
"""
