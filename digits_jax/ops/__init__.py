"""Array operations that are tuned for speed. They are plain functions, and hold no state.

JAX hands every operation to a compiler called XLA. XLA has fast CPU routines, but only for some
ways of laying out the arrays, and the usual way to write a layer often misses them. The functions
here give the usual results by a faster route. docs/speed.md lists what each one does, and why.
"""
