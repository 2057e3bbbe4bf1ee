"""The `recsys` command: a thin layer over the package, which it imports only when needed."""

import inspect
import json
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer import Argument, Option

from recsys_book import output
from recsys_book.output import say
from recsys_core.errors import InputError, RecsysError, RunsFailed

if TYPE_CHECKING:
    from recsys_core.data.log import Log

app = typer.Typer(
    help="Fit debiased recommenders, and reproduce the book's experiments.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Results = Annotated[
    Path | None, Option(help="Use this folder alone, in place of results/ and its ignored overlay.")
]
OwnClass = Annotated[str | None, Option(help="package:Class, if you fitted a class of your own.")]
Extra = Annotated[list[str] | None, Option(help="Add rows for package:Class. Repeatable.")]
Datasets = Annotated[
    list[str] | None, Option(help="A named data set or a log, in place of the usual. Repeatable.")
]
RawIds = Annotated[
    bool, Option("--raw-ids", help="Write every id exactly, even one that looks like a formula.")
]
Threshold = Annotated[
    float | None, Option(help="The least rating of a positive; 60% up the scale by default.")
]
Randomised = Annotated[Path | None, Option(help="Rated rows whose items were drawn at random.")]
Seed = Annotated[int, Option(help="Fixes every random choice.")]
READING = {
    "user_column": "The user column: a name, or a position from 1.",
    "item_column": "The item column.",
    "rating_column": "The rating column, or none.",
    "timestamp_column": "The time column, or none.",
    "propensity_column": "The column of logged propensities, or none.",
    "separator": "The text between fields, or tab or space.",
    "date_format": "A strptime pattern, or s, ms, us, ns or excel.",
    "zone": "The zone of weekdays, and of times written without one.",
    "decimal": "The decimal mark.",
    "encoding": "The encoding of a file that is not in Unicode.",
    "sheet": "The sheet of a workbook.",
    "scale": "Such as 1..5: the values are ratings, and one outside it is a bad row.",
    "unrated": "The value that means seen and not rated, or blank.",
    "layout": "rows, lists (a user, then their items) or matrix (users x items).",
    "skip_bad_rows": "Drop and count bad rows, and do not stop at them.",
}


def reads(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `read_log`, which reach it as `reading`."""

    @wraps(command)
    def wrapped(**given: Any) -> None:
        stated = {name.removesuffix("_column"): given.pop(name) for name in READING}
        command(**given, reading={name: v for name, v in stated.items() if v is not None})

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    for name, text in READING.items():
        short = name.removesuffix("_column")
        spelled = name if short in {p.name for p in own} else short  # `recommend` has a --user
        flag = Option("--" + spelled.replace("_", "-"), help=text)
        takes: Any = bool if name == "skip_bad_rows" else str
        typed, kind = Annotated[takes | None, flag], inspect.Parameter.KEYWORD_ONLY
        own.append(inspect.Parameter(name, kind, default=None, annotation=typed))
    wrapped.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {p.name: p.annotation for p in own}
    return wrapped


def _settings(pairs: list[str] | None) -> dict[str, Any]:
    settings = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {pair!r}")
        settings[name] = value
        with suppress(ValueError):  # anything else is text
            settings[name] = json.loads(value.lower().replace("none", "null"))
    return settings


def _read(path: Path, reading: dict, log: Log | None = None) -> Log:
    """Read a log, or rows that were held out from one, and say what was understood."""
    from recsys_core.data.reading import read_held_out, read_log

    rows = read_log(path, **reading) if log is None else read_held_out(path, log.meaning, **reading)
    say(f"{path}: {rows.understood()}")
    return rows


def _sample(path: Path | None, reading: dict, log: Log) -> Log | None:
    """A randomised sample is read as its log was, but it needs no propensities."""
    return _read(path, reading | {"propensity": "none"}, log) if path else None


@app.command()
@reads
def describe(
    log: Path, reading: dict, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False
) -> None:
    """Show what was understood: a log's size, ratings and times, and the column of each role."""
    from recsys_core.data.positives import is_positive

    rows = _read(log, reading)
    roles = ["user", "item", "rating", "timestamp", "propensity"]
    summary = rows.summary() | {f"{role}_from": rows.columns.get(role) for role in roles}
    summary |= {"values": rows.meaning.kind, "threshold": rows.meaning.threshold}
    summary["positives"] = int(is_positive(rows, rows.meaning.threshold).sum())
    lines = [f"{name:15} {'-' if value is None else value}" for name, value in summary.items()]
    print(json.dumps(summary) if as_json else "\n".join(lines))


@app.command()
@reads
def fit(
    log: Path,
    reading: dict,
    out: Annotated[Path, Option(help="The model file to write.")],
    model: Annotated[
        str | None,
        Option(
            help="By default blend, with bayes if there are ratings. For ratings: bayes, mean, "
            "bias, mf, svdpp, timesvdpp, bptf, tmf, concars. For ranking: blend, als, popular, "
            "recent, logistic-mf, bpr, multvae, "
            "loca, lft, enlft, pc, bc-loss, zero-sum, cfadaboost, cfboost, ease. Or package:Class."
        ),
    ] = None,
    estimator: Annotated[
        str, Option(help="naive, dancer, ips, tempered, ips-um, dr, dr-um, rd-dr or package:Class.")
    ] = "naive",
    time: Annotated[str, Option(help="bins or weekday.")] = "bins",
    valid: Annotated[Path | None, Option(help="Held-out rows that stop or tune the fit.")] = None,
    randomised: Randomised = None,
    trials: Annotated[int, Option(help="Search this many settings, and keep the best.")] = 0,
    threshold: Threshold = None,
    seed: Seed = 0,
    setting: Annotated[
        list[str] | None, Option("--set", help="A hyper-parameter, as NAME=VALUE. Repeatable.")
    ] = None,
) -> None:
    """Fit a rating model or a ranker to a log, and save it."""
    from tqdm import tqdm

    from recsys_core import api

    output.check(out, "model", log, valid, randomised)
    settings, zone = _settings(setting), reading.get("zone", "UTC")
    rows = _read(log, reading)
    held = valid and _read(valid, reading, rows)
    sample = _sample(randomised, reading, rows)
    with tqdm(unit=" epochs", disable=None, leave=False) as bar:
        fitted = api.fit(
            rows,
            model,
            estimator,
            valid=held,
            randomised=sample,
            trials=trials,
            time=cast(Any, time),  # `fit` checks it
            zone=zone,
            threshold=threshold,
            seed=seed,
            on_epoch=bar.update,
            settings=settings,
        )
    fitted.save(out)
    say(f"Saved {fitted} to {out}: {fitted.summary()}", out)
    if rows.propensity is not None and estimator == "naive":
        say("It does not use the log's propensities; a weighted --estimator does", out)
    if trials:
        say(f"Its settings: {' '.join(f'{n}={v}' for n, v in fitted.settings.items())}", out)


@app.command()
@reads
def predict(
    saved: Annotated[Path, Argument(metavar="MODEL")],
    pairs: Path,
    reading: dict,
    out: Annotated[Path, Option(help="The table to write, or -: user, item, prediction.")],
    model: OwnClass = None,
    interval: Annotated[
        float | None, Option(help="Add the low and high of an interval, such as 0.95.")
    ] = None,
    mark: Annotated[
        bool, Option("--mark", help="Add a column, fallback, that is true for an unknown id.")
    ] = False,
    raw_ids: RawIds = False,
) -> None:
    """Predict a rating, or a ranker's score, for each user,item[,timestamp] row, in order."""
    from recsys_core.api import load
    from recsys_core.data.reading import read_pairs

    output.check(out, "table", saved, pairs)
    fitted = load(saved, model)
    rows = read_pairs(pairs, **{"zone": fitted.coding.clock.zone} | reading)
    say(f"{pairs}: {rows.understood()}")
    table = rows.to_frame()[["user", "item"]].assign(prediction=fitted.predict(rows))
    if interval is not None:
        if not hasattr(fitted, "interval"):
            raise InputError("only bayes gives intervals")
        table = table.join(fitted.interval(rows, interval)[["low", "high"]])
    output.write(table.assign(fallback=~fitted.cells(rows).known) if mark else table, out, raw_ids)


@app.command(context_settings={"allow_extra_args": True})
@reads
def recommend(
    context: typer.Context,
    saved: Annotated[Path, Argument(metavar="MODEL")],
    reading: dict,
    out: Annotated[Path, Option(help="The table to write, or -: user, rank, item, score.")],
    k: Annotated[int, Option("-k", help="Items for each user.")] = 20,
    user: Annotated[list[str] | None, Option(help="Only these users: --user ID [ID ...].")] = None,
    at: Annotated[
        str | None, Option(help="A time, or any. By default, after the log ends.")
    ] = None,
    history: Annotated[
        Path | None, Option(help="More rows, of new users or known ones, to use with no refit.")
    ] = None,
    items: Annotated[Path | None, Option(help="The only candidates: a table of item ids.")] = None,
    repeats: Annotated[bool, Option("--repeats", help="Allow what a user already had.")] = False,
    model: OwnClass = None,
    raw_ids: RawIds = False,
) -> None:
    """List each user's best unseen items."""
    from recsys_core.api import load

    if context.args and not user:
        raise InputError(f"unexpected argument {context.args[0]!r}")
    if reading and not history:
        raise InputError("the options for reading a log need a --history to read")
    output.check(out, "table", saved, history, items)
    users, fitted = [*user, *context.args] if user else None, load(saved, model)
    rows: Any = history
    if history and hasattr(fitted, "more_rows"):
        try:
            rows = fitted.more_rows(history, **reading)
        except InputError as error:  # here --user names whom to list
            raise InputError(str(error).replace("--user (user=)", "--user-column")) from None
        say(f"{history}: {rows.understood()}")
    lists = fitted.recommend(k, users, at, history=rows, items=items, repeats=repeats)
    output.write(lists.astype({"user": str, "item": str}), out, raw_ids)


@app.command()
@reads
def audit(
    log: Path,
    reading: dict,
    out: Annotated[Path, Option(help="The HTML page to write.")],
    method: Annotated[
        list[str] | None, Option(help="Add a ranker or rating model, such as cfboost. Repeatable.")
    ] = None,
    held_out: Annotated[Path | None, Option(help="Test rows, in place of our splits.")] = None,
    randomised: Randomised = None,
    recommendations: Annotated[
        Path | None, Option(help="Your own lists, as user, rank and item. Needs --held-out.")
    ] = None,
    user_groups: Annotated[Path | None, Option(help="Users with an attribute to group by.")] = None,
    item_groups: Annotated[Path | None, Option(help="Items with an attribute to group by.")] = None,
    user_attribute: Annotated[str | None, Option(help="Its column, if there are several.")] = None,
    item_attribute: Annotated[str | None, Option(help="Its column, if there are several.")] = None,
    threshold: Threshold = None,
    k: Annotated[int | None, Option("-k", help="Items in each list; 20 by default.")] = None,
    seed: Seed = 0,
) -> None:
    """Find whom recommenders fail on a log, and whether debiasing helps."""
    import recsys_core

    output.check(out, "page", log, held_out, randomised, recommendations, user_groups, item_groups)
    found = recsys_core.audit(
        rows := _read(log, reading),
        method or (),
        held_out=held_out and _read(held_out, reading, rows),
        randomised=_sample(randomised, reading, rows),
        recommendations=recommendations,
        user_groups=user_groups,
        item_groups=item_groups,
        user_attribute=user_attribute,
        item_attribute=item_attribute,
        threshold=threshold,
        k=k,
        seed=seed,
        progress=True,
    )
    found.save(out, f"Audit of {log.name}")
    say(f"{found}\nWrote {out}", out)


@app.command()
def reproduce(
    experiments: Annotated[list[str] | None, Argument(help="All by default.")] = None,
    profile: Annotated[str, Option(help="quick, paper or full.")] = "paper",
    results: Results = None,
    jobs: Annotated[int, Option(min=1, help="Worker processes.")] = 1,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    dataset: Datasets = None,
    extra_model: Extra = None,
    extra_estimator: Extra = None,
    prune: Annotated[
        bool, Option(help="Then delete the outdated records in --results of what was run.")
    ] = False,
) -> None:
    """Train and record whatever is missing. A stopped run resumes."""
    from recsys_book.experiments.export import entries
    from recsys_book.experiments.study import Study
    from recsys_book.experiments.verify import pruned

    if prune and not results:
        raise InputError("--prune needs --results")
    study = Study(
        profile,
        dataset,
        results=results,
        extra_models=extra_model,
        jobs=jobs,
        scheduler=scheduler,
        extra_estimators=extra_estimator,
    )
    used: list[dict] = []
    failures = []
    for name in study.named(experiments):
        before = len(study.runner.fresh)
        try:
            records = {record["key"]: record for _, record in entries(study, name)}
        except RunsFailed as error:
            failures.append(f"{name}: {error}")
            continue
        print(
            f"{name}: {len(records):,} records, {len(study.runner.fresh) - before:,} new",
            flush=True,
        )
        used += records.values()
    if failures:
        raise RunsFailed("; ".join(failures))
    if prune:
        print(f"Deleted {pruned(study.runner.store, used):,} outdated records")


@app.command("results")
def export(results: Results = None) -> None:
    """Print every record as one CSV."""
    from recsys_book.experiments.export import table
    from recsys_core.data.writing import csv_options, guarded

    records = guarded(table(results))
    records.to_csv(sys.stdout, **csv_options(records))


@app.command()
def verify(
    sample: Annotated[int, Option(min=1, help="How many records to retrain.")] = 5,
    seed: Annotated[int, Option(min=0, help="Chooses the sample.")] = 0,
    max_seconds: Annotated[float, Option(help="Leave out records that took longer.")] = 60,
    results: Results = None,
) -> None:
    """Retrain records drawn at random, from the raw files. Exit 1 on a mismatch."""
    from recsys_book.experiments.verify import checks

    passed = True
    for check in checks(results, sample, seed, max_seconds):
        print(check, flush=True)
        passed &= check.passed
    if not passed:
        raise typer.Exit(1)


def main() -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"recsys: {text}", file=sys.stderr)
            app()
    except MemoryError as error:
        sys.exit(f"recsys: this job ran out of memory. {error}")
    except (RecsysError, OSError) as error:
        sys.exit(f"recsys: {error}")
