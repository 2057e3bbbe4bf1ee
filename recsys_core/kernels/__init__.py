"""The fast inner loops, most of them compiled by Numba. A reader of the papers can skip them."""
