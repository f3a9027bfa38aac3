"""Turning a photo or a scan into images that a model can read.

In this package, a *picture* is what a user has: a photo, a scan or a drawing of any size, which may
hold several digits. An *image* is an array that holds one digit, as a model takes it.

A model reads well only images that look like its training images. How those look (their size,
their colours, and the size, thickness and position of their digits) is the model's *image style*.
To *restyle* an input is to bring it to that style.

Start with `restyle.py`, which uses the rest:

    restyle.py   brings pictures and arrays to a model's image style
    style.py     measures the image style of some training images
    tones.py     measures an image's background and contrast
    geometry.py  measures a digit's size, stroke width and position
    blanks.py    detects images that hold nothing
    ink/         finds the handwritten digits in a picture, and redraws each
    decoder.py   opens picture files and decodes them to arrays
    files.py     records which picture files some images came from
    pixels.py    brings arrays of images to one shape
"""
