"""One look for every plot, and a colour that stays with each method."""

import matplotlib.pyplot as plt
import seaborn as sns

# Okabe and Ito's colour-blind-safe palette.
BLACK, ORANGE, SKY, GREEN, BLUE, RED, PURPLE, GREY = (
    "#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#777777",
)  # fmt: skip

INDIGO, OLIVE = "#332288", "#999933"  # from Paul Tol's muted scheme
COLOURS = {
    "base": GREY,
    "naive": GREY,
    "DANCER": GREEN,
    "IPS": SKY,
    "IPS-UM": BLUE,
    "DR": ORANGE,
    "DR-UM": RED,
    "RD-DR": PURPLE,
    "SNIPS": GREEN,
    "MF": GREY,
    "LFT": GREEN,
    "BC Loss": PURPLE,
    "ALS": BLUE,
    "EASE": SKY,
    "CFAdaBoost": ORANGE,
    "CFBoost": RED,
    "Tuned CFBoost": BLACK,
    "TimeSVD++": GREY,
    "Popularity": OLIVE,
    "Recent popularity": ORANGE,
    "Blend": INDIGO,
    "Bayes": INDIGO,
}


def colour(method: str) -> str:
    return COLOURS.get(method, BLACK)


def use_theme() -> None:
    sns.set_theme(style="whitegrid", palette=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY])
    plt.rcParams.update(
        {"figure.dpi": 100, "figure.constrained_layout.use": True, "font.family": "DejaVu Sans"}
    )
