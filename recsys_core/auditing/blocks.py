"""The pieces of a page, which an HTML file and a notebook can both show."""

import base64
import io

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure


class Heading(str):
    pass


# Text, bullets, a figure with its caption, or a table with its caption and whether it is folded.
Block = str | list[str] | tuple[Figure, str] | tuple[pd.DataFrame, str, bool]


def png(plot: Figure) -> str:
    """Close a figure, and give it in base 64."""
    image = io.BytesIO()
    plot.savefig(image, format="png", metadata={"Software": None})
    plt.close(plot)
    return base64.b64encode(image.getvalue()).decode()
