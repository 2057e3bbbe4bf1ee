"""Blocks as one HTML page that needs no other file. All text is escaped."""

from collections.abc import Iterable
from html import escape

import pandas as pd
from matplotlib.figure import Figure

from recsys_core.auditing.blocks import Block, Heading, png

STYLE = """
:root { color-scheme: light dark; }
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
h1 { overflow-wrap: anywhere; } li { margin: 0.4rem 0; } figure { margin: 1.5rem 0; }
img { max-width: 100%; } figcaption, summary { font-style: italic; }
table { display: block; overflow-x: auto; border-collapse: collapse; font-size: 0.85rem; }
th, td { padding: 0.2rem 0.6rem; border-bottom: 1px solid #8884; }
th, td { text-align: left; white-space: nowrap; }
"""


def _element(block: Block) -> str:
    match block:
        case Heading():
            return f"<h2>{escape(block)}</h2>"
        case str():
            return f"<p>{escape(block)}</p>"
        case list():
            return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in block)}</ul>"
        case (Figure() as figure, caption):
            image = f'<img alt="{escape(caption)}" src="data:image/png;base64,{png(figure)}">'
            return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
        case (pd.DataFrame() as frame, caption, fold):
            table = frame.rename_axis(columns=None).to_html(index=False, border=0, na_rep="–")
            summary = f"<summary>{escape(caption)}</summary>"
            return f"<details{'' if fold else ' open'}>{summary}{table}</details>"
    raise TypeError(block)


def html_page(title: str, blocks: Iterable[Block]) -> str:
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style>"
    )
    body = "\n".join([f"<h1>{escape(title)}</h1>", *map(_element, blocks)])
    return f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'
