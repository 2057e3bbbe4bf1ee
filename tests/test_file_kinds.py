"""The field's usual files and frames give the clean file's log."""

import bz2
import gzip
import io
import json
import uuid
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core import evaluate, fit, hold_out, load, read_log
from recsys_core.errors import InputError

RNG = np.random.default_rng(0)
MATRIX = RNG.integers(1, 6, (30, 20)) * (RNG.random((30, 20)) < 0.3)
USER, ITEM = np.nonzero(MATRIX)
FRAME = pd.DataFrame({"user": USER, "item": ITEM, "rating": MATRIX[USER, ITEM]})
CSV = FRAME.to_csv(index=False)
TIMED = FRAME.assign(timestamp=1_600_000_000 + 9999 * np.arange(len(FRAME)))


def same(log, frame=FRAME):
    found = log.to_frame().astype({"user": int, "item": int})
    return sorted(found.to_numpy().tolist()) == sorted(frame.to_numpy().tolist())


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        read_log(source, **options)
    return str(caught.value)


def zipped(**files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def test_json(write):
    reviews = [
        {"reviewerID": f"{u}", "asin": i, "helpful": [0], "reviewText": 'a, "b"', "overall": r}
        for u, i, r in FRAME.to_numpy().tolist()
    ]
    lines = "\n".join(map(json.dumps, reviews))
    assert same(read_log(write(lines, "reviews.json")))
    assert same(read_log(write(gzip.compress(lines.encode()), "reviews.jsonl.gz")))
    assert same(read_log(write(json.dumps(reviews, indent=1), "reviews.json")))
    assert "JSON" in refusal(write(lines[:-9], "reviews.json"))


def test_packed_files(write):
    files = {"data/log.csv": CSV, "__MACOSX/data/._log.csv": "x"}
    assert same(read_log(write(zipped(**files), "log.zip")))
    assert same(read_log(write(bz2.compress(CSV.encode()), "log.csv.bz2")))
    assert "'a.csv, b.csv'" in refusal(write(zipped(**{"a.csv": CSV, "b.csv": CSV}), "log.zip"))
    assert "whole zip" in refusal(write(CSV, "log.zip"))


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_a_user_and_then_their_items(write, separator):
    lines = [separator.join(map(str, [u, *own])) for u, own in FRAME.groupby("user").item]
    message = refusal(path := write("\n".join(lines)))
    assert "--layout lists" in message and message.count("--") == 1
    assert same(read_log(path, layout="lists"), FRAME[["user", "item"]])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (pd.DataFrame(MATRIX).to_csv(sep=" ", header=False, index=False), {}),
        (pd.DataFrame(MATRIX).to_csv(), {}),
        (FRAME.pivot(index="user", columns="item", values="rating").to_csv(), {}),
        (pd.DataFrame(MATRIX).replace(0, np.nan).to_csv(header=False, index=False), {}),
        (pd.DataFrame(MATRIX).replace(0, 99).to_csv(header=False, index=False), {"unrated": 99}),
    ],
)
def test_a_matrix(write, text, options):
    message = refusal(path := write(text))
    assert "--layout matrix" in message and message.count("--") == 1
    assert not options or "--unrated 99" in refusal(path, layout="matrix")
    assert same(read_log(path, layout="matrix", **options))


def test_a_matrix_whose_first_column_counts_the_ratings(write):
    counted = pd.DataFrame(np.c_[(MATRIX > 0).sum(axis=1), MATRIX])
    log = read_log(write(counted.to_csv(header=False, index=False)), layout="matrix")
    assert same(log, FRAME.assign(item=ITEM + 1))


def test_frames_in_other_layouts():
    assert same(
        read_log(FRAME.pivot(index="user", columns="item", values="rating"), layout="matrix")
    )
    lists = FRAME.groupby("user").item.agg(list).reset_index()
    assert same(read_log(lists, layout="lists"), FRAME[["user", "item"]])


def test_a_wide_table_with_other_names_is_no_list(write):
    wide = FRAME.assign(**{f"note {n}": [n] * 9 + [None] * (len(FRAME) - 9) for n in range(9)})
    for columns in (wide, wide.fillna(1) + RNG.integers(999, size=wide.shape)):
        text = columns.rename(columns={"item": "thing"}).to_csv(index=False, float_format="%g")
        assert len(read_log(path := write(text), item="thing", rating="none"))
        assert "--item" in refusal(path)


def test_blocks_under_an_item_get_no_advice(write):
    text = "".join(f"{i}:\n5009,3,2021-05-23\n5011,5,2021-03-19\n" for i in range(9))
    assert "--" not in refusal(write(text)) + refusal(write(text), separator=",")


def test_pandas_numbered_header(write):
    bare = (FRAME + [1, 100, 0]).set_axis(range(3), axis=1)
    for index in (True, False):
        assert same(read_log(write(bare.to_csv(index=index))), bare)
    assert "a row or pandas' header" in refusal(write((bare - [1, 0, 0]).to_csv(index=False)))
    assert len(read_log(write("0,1\n0,2\n1,1\n"))) == 3


@given(st.lists(st.text('ab "', min_size=1, max_size=6), min_size=3, max_size=9))
@settings(max_examples=40)
def test_a_quote_in_a_tab_separated_file_is_text(write, names):
    text = "".join(f"u{n}\t{name}\ti{n}\n" for n, name in enumerate(names))
    assert len(read_log(write(text), user=1, item=3)) == len(names)


def test_a_long_review_and_a_named_byte_order_mark(write):
    assert same(read_log(write(FRAME.assign(text=["so, good " * 30_000, *USER[1:]]).to_csv())))
    for text in (CSV, "\ufeff" + CSV):
        assert all(same(read_log(write(text), encoding=name)) for name in ("utf-8-sig", "utf8"))


@pytest.mark.parametrize(
    "header",
    [
        "user_id:token item_id:token rating:float timestamp:float tags:token_seq",
        "session_id:token item_id:token rating:float timestamp:float words:token_seq",
        "user_id:token venue_id:token rating:float timestamp:float hours:float_seq",
    ],
)
def test_recbole_s_files(write, header):
    body = TIMED.assign(tags="1 2, 3 4; 5").to_csv(sep="\t", header=False, index=False)
    assert same(read_log(write(header.replace(" ", "\t") + "\n" + body, "x.inter")), TIMED)


def test_any_frame_that_arrow_can_take():
    class Foreign:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table(FRAME).__arrow_c_stream__(requested_schema)

    assert all(same(read_log(f)) for f in (pa.table(FRAME), Foreign(), FRAME.to_dict("list")))
    assert "not int" in refusal(3)


@pytest.mark.parametrize(
    "kind", ["int64", "int16", "Int64", "float64", "category", "str", "object"]
)
@pytest.mark.parametrize("model", [None, "popular", "bias"])
def test_ids_come_back_as_they_went_in(tmp_path, kind, model):
    frame = FRAME.astype({"user": kind, "item": kind})
    train, test = hold_out(frame)
    (fitted := fit(train, model)).save(tmp_path / "m")
    tables = [fitted.recommend(2), load(tmp_path / "m").recommend(2, users=[3]), test.to_frame()]
    for table in [*tables, evaluate(fitted, train, test).pairs]:
        for side in ("user", "item"):
            assert len(table.merge(frame[[side]].drop_duplicates())) == len(table) > 0


def test_a_frame_s_own_objects_and_a_file_s_text(tmp_path):
    frame = FRAME.assign(user=[uuid.UUID(int=user) for user in USER.tolist()])
    assert set(fit(frame, "popular").recommend(1).user) == set(frame.user)
    FRAME.to_parquet(tmp_path / "log.parquet")
    assert fit(tmp_path / "log.parquet", "popular").recommend(1).user[0] == "0"
