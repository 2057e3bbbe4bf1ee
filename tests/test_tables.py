"""Chapters outside a notebook, and narrow reruns."""

import subprocess
import sys
from pathlib import Path

import jupytext
import pandas as pd
import pytest
from jupytext.config import load_jupytext_config

from recsys_book.report import page
from recsys_book.report.page import NO_COMPARISON
from recsys_book.tables import Table, tables
from recsys_core import RecsysError


def test_each_notebook_equals_its_source_as_jupyterlab_requires():
    for script in Path(__file__).parents[1].glob("notebooks/*.py"):
        notebook, config = script.with_suffix(".ipynb"), load_jupytext_config(str(script))
        written = jupytext.writes(jupytext.read(notebook), "py:percent", config=config)
        assert written == script.read_text("utf-8")


def test_no_page_of_the_book_calls_itself_a_narrow_run():
    for notebook in Path(__file__).parents[1].glob("notebooks/*.ipynb"):
        assert "This run has only" not in notebook.read_text("utf-8")


def test_a_chapter_runs_as_a_script():
    script = Path(__file__).parents[1] / "notebooks" / "beyond_leaderboards.py"
    assert "Gowalla" in subprocess.check_output([sys.executable, script], text=True)


def test_a_narrow_run_opens_with_its_rows_beside_the_book_s(capsys):
    first = tables("cdtr_when", methods="IPS", backbones="bias")["The scores of this run's rows"]
    assert len(first) > 1 and (first.Now == first["In the book"]).all()
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("chapter", "given", "cause"),
    [("table1", {}, "cdtr_table1"), ("cdtr_when", {"method": "IPS"}, "try methods")],
)
def test_a_misspelling_is_refused(chapter, given, cause):
    with pytest.raises(RecsysError, match=cause):
        tables(chapter, **given)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It has ?. It scores 0.5.", "It scores 0.5."),
        (
            "- **Food.** There is ?. It rose.\n- **Yelp.** It fell.",
            "- **Food.** It rose.\n- **Yelp.** It fell.",
        ),
        ("Against MF:\n\n- It has ?.\n\nOn Coat it won.", "On Coat it won."),
        ("Against MF:\n\n- It has ?.\n- It won.", "Against MF:\n\n- It won."),
        ("- **Food.** There is ?.", ""),
    ],
)
def test_a_sentence_without_its_rows_is_left_out(text, shown, capsys):
    page.say(text.replace("?", NO_COMPARISON))
    assert capsys.readouterr().out.strip() == shown


def test_latex_keeps_text_as_text_in_any_part_of_a_table():
    table = Table(pd.DataFrame({"Γ, %": ["[a]_b & \\input{x} ▼"], "n": [0.5]}))
    text = table[table.n > 0].to_latex()
    assert text.isascii() and r"\input{x}" not in text and "0.5000" in text
    assert all(part in text for part in (r"\Gamma", r"\%", r"\_", r"\&", r"\downarrow", "{}[a]"))
