"""Reading a user's log: every spelling gives the clean result, or a message that says why not."""

import csv
import gzip
import io
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_book.datasets.splits import described_split
from recsys_core.data.clock import Clock
from recsys_core.data.reader import tables
from recsys_core.data.reading import read_log, read_pairs
from recsys_core.errors import InputError

HEADER = "user,item,rating,timestamp\n"
BODY = (
    "1,10,4.5,978300760\n1,20,3,978300761\n2,10,0.5,979000000\n3,30,5,980000000\n3,10,2,981000000\n"
)
CSV = HEADER + BODY
CLEAN = pd.read_csv(io.StringIO(CSV), dtype={"user": str, "item": str, "timestamp": float})
JULY_5 = datetime(2020, 7, 5, tzinfo=UTC).timestamp()
DAY = 86_400

seeded = settings(max_examples=30)


def rows(log):
    """With the ids as text."""
    return replace(log, originals=None).to_frame().to_numpy().tolist()


def assert_clean(log):
    assert rows(log) == CLEAN.to_numpy().tolist()


def refusal(source, read=read_log, **options):
    with pytest.raises(InputError) as caught:
        read(source, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def with_column(name, cells):
    return f"user;item;{name}\n" + "".join(f"u;i{k};{cell}\n" for k, cell in enumerate(cells))


# Files and layouts


@pytest.mark.parametrize("separator", [",", "\t", ";", " ", "::", "|", ", ", "   "])
@pytest.mark.parametrize("text", [CSV, BODY], ids=["header", "bare"])
def test_every_usual_separator(write, text, separator):
    assert_clean(read_log(write(text.replace(",", separator))))


@pytest.mark.parametrize(("written", "named"), [("~~", "~~"), ("#", "#"), ("\t", "tab")])
def test_a_named_separator(write, written, named):
    assert_clean(read_log(write(CSV.replace(",", written)), separator=named))


def test_a_wrong_separator_shows_the_line_and_the_option(write):
    message = refusal(write(BODY), separator="tab")
    assert "1,10,4.5" in message and "--separator" in message


SPELLINGS = {
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "bom without header": "\ufeff" + BODY,
    "utf-16": CSV.encode("utf-16"),
    "cr": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "decimal commas without header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CSV.replace("4.5", '"4,5"').replace("0.5", '"0,5"'),
    "letter case": " User ID ,ITEM-ID,Rating,TimeStamp\n" + BODY,
    "blank rows": "\n" + HEADER + "\n  \n,,,\n" + BODY + "\n\n",
    "title": "Ratings, spring 2001\nExported by the shop\n\n" + CSV,
    "padded title": "Year,2001,,\n,,,\n" + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "index column": CLEAN.to_csv(),
    "column order": CLEAN.iloc[:, ::-1].to_csv(index=False),
    "joined files": CSV.replace("\n2,10", "\n" + HEADER + "2,10"),
    "movielens": "userId,movieId,rating,timestamp\n" + BODY,
    "recbole": ("user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY).replace(
        ",", "\t"
    ),
    "amazon 2023": "user_id,parent_asin,rating,timestamp\n" + BODY.replace("\n", "000\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_file(write, spelling):
    assert_clean(read_log(write(SPELLINGS[spelling])))


def test_gzip_parquet_and_xlsx(write, tmp_path):
    typed = CLEAN.astype({"user": int}).assign(timestamp=pd.to_datetime(CLEAN.timestamp, unit="s"))
    typed.to_parquet(tmp_path / "log.parquet")
    typed.to_excel(tmp_path / "log.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(read_log(write(gzip.compress(CSV.encode()), "log.csv.gz")))
    assert_clean(read_log(tmp_path / "log.parquet"))
    assert_clean(read_log(str(tmp_path / "log.xlsx")))


def test_the_sheet_is_found_or_asked_for(tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, index=False, startrow=1)
        return tmp_path / "log.xlsx"

    assert_clean(read_log(workbook(notes=pd.DataFrame({"about": ["a log"]}), log=CLEAN)))
    both = workbook(old=CLEAN.assign(rating=[1, None, 1, 1, 1]), new=CLEAN)
    assert "--sheet" in refusal(both)
    assert "line 4" in refusal(both, sheet="old")
    assert_clean(read_log(both, sheet="new"))


def test_a_legacy_encoding_is_asked_for(write):
    path = write("user,item\nZoë,café\n".encode("cp1252"))
    assert "--encoding" in refusal(path)
    assert "--encoding" in refusal(path, encoding="no-such-encoding")
    assert rows(read_log(path, encoding="cp1252")) == [["Zoë", "café"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("log.csv", "", "no rows"),
        ("log.csv", HEADER, "no rows"),
        ("log.csv", "alone\n", "--separator"),
        ("log.csv", CSV + "\0", "NUL"),
        ("log.csv.gz", gzip.compress(CSV.encode())[:-9], "gzip"),
        ("log.parquet", CSV, "Parquet"),
        ("log.xlsx", CSV, "workbook"),
    ],
)
def test_unusable_files(write, name, content, cause):
    message = refusal(write(content, name))
    assert cause in message and name in message


def test_a_missing_file_or_a_folder(tmp_path):
    assert "absent.csv" in refusal(tmp_path / "absent.csv")
    assert str(tmp_path) in refusal(tmp_path)


def test_amazon_2018_has_the_item_first(write):
    pairs = [("A1EXAMPLEUSER", "0001388703"), ("A2EXAMPLEUSER", "B00EXAMPLE")]
    expected = [[user, item, 5, JULY_5] for user, item in pairs]
    for order in ("{0},{1},5.0,1593907200\n", "{1},{0},5.0,1593907200\n"):
        assert rows(read_log(write("".join(order.format(*pair) for pair in pairs)))) == expected


def test_food_com_has_reviews_over_several_lines(write):
    text = (
        "user_id,recipe_id,date,rating,review\n"
        '7,40,2020-07-05,0,"Good, but\n""salty"""\n8,40,2020-07-06,5,\n'
    )
    assert rows(read_log(write(text))) == [["7", "40", 0, JULY_5], ["8", "40", 5, JULY_5 + DAY]]
    assert "line 5" in refusal(write(text + "9,40,2020-07-06,five,\n"))


def test_kuairec_keeps_rows_without_times(write):
    path = write(
        "user_id,video_id,play_duration,video_duration,time,date,timestamp,watch_ratio\n"
        "0,5,900,300,2020-07-05 08:00:00.5,20200705.0,1593907200.5,3.0\n0,6,150,300,,,,0.5\n"
    )
    log = read_log(path)
    assert log.rating is None
    np.testing.assert_array_equal(log.timestamp, [JULY_5 + 0.5, np.nan])
    assert read_log(path, rating="watch_ratio").rating.tolist() == [3, 0.5]


def test_rating_and_time_are_optional(write):
    assert rows(read_log(write("ann,tea\nbo,tea\n"))) == [["ann", "tea"], ["bo", "tea"]]
    assert read_log(write("1,2,4\n")).timestamp is None
    for time in ("1593907200", "2020-07-05"):
        log = read_log(write(f"1,2,{time}\n"))
        assert log.rating is None and log.timestamp.tolist() == [JULY_5]
    assert rows(read_log(write(CSV), rating="none", timestamp="none"))[0] == ["1", "10"]


def test_columns_by_name_or_position(write):
    path = write("Wer,Was,Note,Wann\n" + BODY)
    assert "--user" in refusal(path)
    assert_clean(read_log(path, user="wer", item="Was", rating=3, timestamp="4"))
    assert "--rating" in refusal(path, user="Wer", item="Was", rating="Sterne")
    assert "1 to 4" in refusal(write(BODY), user=5)
    assert "both" in refusal(write(CSV), user="item")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("wer,was\n1,2\n3,4\n", "looks like a header"),
        ("user,thing\n1,2\n", "--item"),
        ("user,artist_id,track_id\n1,2,3\n", "'artist_id' and 'track_id'"),
        ("1,2,3,4,5\n", "--user"),
        (BODY + CSV, "line 1 looks like data"),
    ],
)
def test_doubtful_columns_are_refused(write, text, cause):
    assert cause in refusal(write(text))


def test_an_id_column_is_not_taken_for_the_rating(write):
    path = write("1,1,1193\n1,0,661\n2,1,914\n")
    assert "--rating" in refusal(path)
    assert rows(read_log(path, rating=2))[0] == ["1", "1193", 1]


@pytest.mark.parametrize("row", ["4,10,978300760", "4,10,4,5,978300760", '4,"10,3,978300760'])
@pytest.mark.parametrize("good", [2, 150])
def test_a_broken_row_is_reported_by_line(write, row, good):
    lines = [f"u,{item},3,978300760\n" for item in range(good)]
    assert f"line {good + 3} " in refusal(write("".join([HEADER, "\n", *lines, row, "\n", BODY])))


@given(
    st.sampled_from(["", "\n\n", "A title\n\n"]),
    st.sampled_from(["", HEADER]),
    st.lists(
        st.sampled_from(["", ",,,", HEADER[:-1], " 4, NA,1,", "5,5,x,1", "5,5", "6,6,1,,"]),
        max_size=2,
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
@settings(max_examples=150)
def test_reading_at_once_is_reading_row_by_row(write, title, header, more, end):
    path = write((title + header + BODY + "\n".join(more)).replace("\n", end))

    def outcome():
        try:
            return read_log(path).to_frame().to_csv()
        except InputError as error:
            return str(error)

    at_once = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables.TextFile, "grid", lambda *_: None)
        assert outcome() == at_once


def test_batches_lose_no_row(write, monkeypatch):
    monkeypatch.setattr(tables, "BATCH", 2)
    assert_clean(read_log(write(CSV.replace("\n", "\n\n\n\n\n"))))


# Frames


def test_a_frame_reads_as_its_file_and_is_left_unchanged():
    frame = CLEAN.astype(float).assign(note=0).set_axis([9, 3, 3, 0, 7])
    before = frame.copy()
    log = read_log(frame)
    assert_clean(log)
    assert not np.shares_memory(log.rating, frame["rating"].to_numpy())
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN.astype("category"),
        CLEAN.astype(object),
        CLEAN.astype(str),
        CLEAN.convert_dtypes(dtype_backend="pyarrow"),
        CLEAN.set_index(["user", "item"]),
        CLEAN.set_axis(range(4), axis=1),
        CLEAN.assign(user=[1, "1", 2.0, np.int8(3), np.float32(3)]),
        CLEAN.assign(timestamp=pd.to_datetime(CLEAN.timestamp, unit="s", utc=True)),
        CLEAN.assign(timestamp=pd.to_datetime(CLEAN.timestamp, unit="s").astype(object)),
    ],
)
def test_frames_of_any_type(frame):
    assert_clean(read_log(frame))


# Ratings


def test_ratings_that_are_not_numbers_are_counted(write):
    message = refusal(write(with_column("rating", [1, 2, "", 3, "NaN", 4, "inf", 5, 1, 2])))
    assert "line 4 (first of 3 such rows)" in message
    assert "row 2" in refusal(CLEAN.assign(rating=[1, np.nan, 1, 1, 1]))


@pytest.mark.parametrize("scale", [(1, 5), (0.5, 5), (0, 1), (-10, 10), (1e-7, 660)])
def test_ratings_keep_their_scale(write, scale):
    assert tuple(read_log(write(with_column("rating", scale))).rating) == scale


def test_a_comma_that_may_mark_thousands_is_asked_about(write):
    path = write(with_column("rating", ["1,250", "7"]))
    assert "--decimal" in refusal(path)
    assert read_log(path, decimal=",").rating.tolist() == [1.25, 7]
    assert read_log(path, decimal=".").rating.tolist() == [1250, 7]
    assert "line 2" in refusal(write(with_column("rating", ["4,5", "4.5"])), decimal=".")


# Ids


def test_ids_stay_as_written(write):
    users = ["007", "7", "7.0", "NA", "null", "9007199254740992", "9007199254740993", "1" * 19]
    pairs = [[user, item] for user in users for item in ("0001388703", "034545104X")]
    text = "".join(f"{user},{item}\n" for user, item in pairs)
    assert rows(read_log(write(text))) == pairs
    assert "line 17: the user '' is blank" in refusal(write(text + ",0001388703\n"))


def test_long_ids_are_exact_or_refused(write):
    frame = pd.DataFrame({"user": [2**53 + 1], "item": [196.0]})
    assert rows(read_log(frame)) == [["9007199254740993", "196"]]
    assert "lost digits" in refusal(frame.astype(float))
    assert "lost digits" in refusal(frame.assign(user=np.float32(2**24 + 1)))
    assert "lost digits" in refusal(write("user,item\n9.00720E+15,1\n"))


@pytest.mark.parametrize("users", [[1, None], ["a", None], pd.array([1, None]), ["a", " "]])
def test_a_missing_id_in_a_frame(users):
    assert "row 2" in refusal(pd.DataFrame({"user": users, "item": 1}))


ids = st.text('ab01 ,;|"\né表', min_size=1, max_size=6).filter(lambda text: text == text.strip())


@seeded
@given(
    st.lists(st.tuples(ids, ids, st.floats(-1e6, 1e6)), min_size=1, unique_by=lambda r: r[:2]),
    st.sampled_from(",;\t|"),
)
def test_whatever_csv_writes_is_read_back(write, written, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("user", "item", "rating"), *written])
    assert rows(read_log(write(text.getvalue()))) == list(map(list, written))


@seeded
@given(st.text('user,item;01.:-\n\t" ', max_size=40), st.sampled_from(["", HEADER, CSV]))
def test_any_text_is_read_or_refused_in_one_line(write, text, start):
    try:
        log = read_log(write(start + text))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(log) + log.merged >= start.count("\n") - 1


# Times


@pytest.mark.parametrize(
    "cells",
    [
        ("1593907200", "1595203200"),
        ("1593907200000", "1595203200000"),
        ("1593907200000000", "1595203200000000"),
        ("1593907200000000000", "1595203200000000000"),
        ("1,593,907,200", "1,595,203,200"),
        ("1.593.907.200", "1.595.203.200"),
        ("20200705", "20200720"),
        ("20200705000000", "20200720000000"),
        ("2020-07-05", "2020-07-20 00:00:00.000"),
        ("2020-07-05T02:00:00+02:00", "2020-07-20T00:00Z"),
        ("2020-07-05 00:00:00 UTC", "2020-07-20 00:00:00 UTC"),
        ("2020/07/05", "2020/07/20"),
        ("05/07/2020", "20/07/2020"),
        ("7/5/2020 12:00 AM", "7/20/2020 12:00 AM"),
        ("05.07.2020 00:00", "20.07.2020 00:00"),
        ("5 Jul 2020", "20 Jul 2020"),
        ("July 5, 2020", "July 20, 2020"),
    ],
)
def test_spellings_of_two_times(write, cells):
    log = read_log(write(with_column("time", cells)))
    assert log.timestamp.tolist() == [JULY_5, JULY_5 + 15 * DAY]


@pytest.mark.parametrize(
    ("cell", "form"),
    [
        ("05/07/2020", "%d/%m/%Y"),
        ("07/05/2020", "%m/%d/%Y"),
        ("5.7.20", "%d.%m.%y"),
        (44017, "excel"),
    ],
)
def test_an_ambiguous_date_names_the_option(write, cell, form):
    path = write(with_column("date", [cell]))
    message = refusal(path)
    assert "line 2" in message and "--date-format (date_format=)" in message
    assert read_log(path, date_format=form).timestamp.tolist() == [JULY_5]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("1593907200", "1593907200000"),
        ("1593907200", "soon"),
        ("1593907200", "inf"),
        ("20200705", "20201305"),
        ("2020-07-05", "2020-02-30"),
        ("2020-07-05", "now"),
        ("2020-07-05", "9999-12-31"),
        ("20/07/2020", "07/20/2020"),
    ],
)
def test_an_odd_time_is_reported_by_line(write, good, bad):
    assert "line 4" in refusal(write(with_column("time", [good, good, bad])))


def test_the_zone_applies_only_to_times_without_one(write):
    path = write(with_column("time", ["2020-07-05 08:00", "2020-07-05T00:00:00Z"]))
    assert read_log(path, zone="Asia/Shanghai").timestamp.tolist() == [JULY_5, JULY_5]
    assert_clean(read_log(write(CSV), zone="Asia/Shanghai"))
    assert "time zone" in refusal(path, zone="Mars/Olympus")


def test_hours_that_the_clocks_repeat_or_skip(write):
    path = write(with_column("time", ["2020-10-25 02:30", "2020-03-29 02:30"]))
    times = pd.to_datetime(read_log(path, zone="Europe/Paris").timestamp, unit="s")
    assert times.strftime("%H:%M").tolist() == ["00:30", "01:00"]


@pytest.mark.parametrize("form", ["dd/mm/yyyy", "%Q"])
def test_a_bad_date_format(write, form):
    assert "--date-format" in refusal(write(CSV), date_format=form)


@seeded
@given(st.lists(st.integers(3 * 10**8, 4 * 10**9), min_size=1, max_size=5))
def test_seconds_milliseconds_and_dates_agree(times):
    dates = [datetime.fromtimestamp(time, UTC).isoformat() for time in times]
    for column in (times, [time * 1000 for time in times], dates):
        frame = pd.DataFrame({"user": 1, "item": range(len(times)), "time": column})
        assert read_log(frame).timestamp.tolist() == times


# Repeats and order


def test_the_latest_row_of_a_pair_is_kept(write):
    log = read_log(write(HEADER + "u,i,3,978300760\nu,i,5,978300761\nu,i,1,978300759\nu,j,2,1\n"))
    assert rows(log) == [["u", "i", 5, 978300761], ["u", "j", 2, 1]]
    assert log.merged == 2


def test_a_log_is_returned_without_repeats(write):
    log = read_log(read_pairs(write("u,i\nu,i\n")))
    assert (len(log), log.merged) == (1, 1)


def test_repeats_never_straddle_a_split():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 12, (400, 2)))
    log = read_log(frame)
    pairs = np.concatenate([part.pairs() for part in described_split(log, Clock())])
    assert len(set(pairs)) == len(pairs) > 50


def test_time_ids_follow_times_and_not_the_order_of_rows():
    log, backward = read_log(CLEAN), read_log(CLEAN[::-1])
    assert Clock.of(log).ids(log).tolist() == Clock.of(backward).ids(backward)[::-1].tolist()


# Pairs to predict


@pytest.mark.parametrize(
    "text",
    [
        "user,item,timestamp\nb,x,5\na,x,\nb,x,5\n",
        "b,x,5\na,x,\nb,x,5\n",
        "b,x,1,5\na,x,,\nb,x,?,5\n",
        "user,item,rating,time\nb,x,,5\na,x,?,\nb,x,,5\n",
    ],
)
def test_pairs_keep_every_row_in_order(write, text):
    pairs = read_pairs(write(text))
    assert pairs.rating is None
    assert [row[:2] for row in rows(pairs)] == [["b", "x"], ["a", "x"], ["b", "x"]]
    np.testing.assert_array_equal(pairs.timestamp, [5, np.nan, 5])


def test_there_may_be_no_pairs(write):
    for source in (CLEAN[:0], write("", "empty.csv"), write(HEADER)):
        assert rows(read_pairs(source)) == []


def test_reading_does_not_import_torch():
    code = "import sys, recsys_core.data.reading; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
