"""Finding the handwritten digits in a picture, and redrawing each for a model.

Nothing here is learned: it is classical image processing. `find_digits` in `digits.py` takes these
steps in order, so start reading there.

    colour.py       makes the picture grey, with dark ink on light paper
    paper.py        measures how much darker each pixel is than the paper around it
    ruled_lines.py  erases the printed lines of ruled or squared paper
    writing.py      finds the patches of ink, and drops the edges of the sheet or a shadow
    pieces.py       joins the patches that belong to one digit, and drops specks
    lines.py        puts the digits in reading order
    drawing.py      redraws each digit to look like the model's training images

Three more files support them:

    components.py      defines a connected component, which is one patch of ink
    morphology.py      removes narrow dark parts from an image, to estimate the paper
    missed_writing.py  checks whether a picture that gave no digits has writing that is too small

The thresholds were chosen by looking at example pictures.
"""
