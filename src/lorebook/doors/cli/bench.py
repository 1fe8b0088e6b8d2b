"""`lorebook bench`."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path

import click

from lorebook.base.values.formatting import counted
from lorebook.doors.bench import bundled, extraction, repository, session_scores, sessions
from lorebook.doors.bench.run import BenchReport, run
from lorebook.doors.cli import common
from lorebook.doors.cli.semantic import key_option, url_option
from lorebook.search.embedders import Choice


@common.command()
@click.argument("data", required=False, type=common.UserPath(path_type=Path))
@click.option(
    "--source", type=common.UserPath(resolve_path=True, path_type=Path), help="The repository that DATA asks about."
)
@click.option(
    "--embedder",
    metavar="PROVIDER:MODEL",
    help="Measure this embedder instead of the configured one. `off` measures keywords alone.",
)
@url_option
@key_option
@click.option("--deep", is_flag=True, help="Measure deep search.")
@click.option(
    "--reranker", metavar="MODEL", help="With --deep, use this reranking model instead of the configured one."
)
def bench(
    data: Path | None,
    source: Path | None,
    embedder: str | None,
    deep: bool,
    reranker: str | None,
    **service: str | None,
) -> None:
    """Measure how well search finds answers in a data set.

    With no DATA, it asks about a small bundled set of sessions. DATA is your own, as a folder NAME or NAME.tar.xz of
    transcripts with NAME.questions.jsonl beside it; or LoCoMo, BEAM or LongMemEval as published; or a folder with
    corpus.jsonl, queries.jsonl and qrels.jsonl. Given labelled conversations, it scores your distiller instead, and
    spends its tokens. Your own memory is not touched.

    Example: lorebook bench locomo10.json
    """
    config = common.open_book().config
    if data and extraction.is_labelled(data):
        model = {name: config[name] for name in ("distiller", "distiller-url", "distiller-key", "distill-timeout")}
        with common.progress_bar() as progress:
            scores = extraction.score(data, model, progress)
        return _show_fields(scores)
    if any(service.values()) and not embedder:
        raise click.UsageError("--url and --key go with --embedder.")
    choice = Choice(embedder, **service) if embedder else Choice.of(config)
    settings = choice.settings | {"reranker": reranker or config.reranker}
    if data is None or sessions.is_corpus(data):
        if source or deep:
            raise click.UsageError("--source and --deep do not apply to coding sessions. Give other DATA with them.")
        return _bench_sessions(data, settings)
    with common.progress_bar() as progress:
        if source:
            report: object = repository.score(data, source, settings, progress)
        else:
            report = run(data, settings, deep=deep, progress=progress)
    return common.show(report, _table(report)) if isinstance(report, BenchReport) else _show_fields(report)


def _bench_sessions(data: Path | None, settings: Mapping[str, object]) -> None:
    with nullcontext(sessions.load(data)) if data else bundled.corpus() as corpus, common.progress_bar() as progress:
        report = session_scores.score(corpus, settings, progress)
    common.show(report, map(common.harmless, _sessions_table(report)))


def _sessions_table(report: session_scores.SessionsReport) -> Iterator[str]:
    yield f"{report.corpus}: {counted(report.sessions, 'session')}; {report.mode} search\n"
    rows = [*report.kinds.items(), ("all answerable", report.answerable)]
    headings = ("questions", *(name.replace("_", " ") for name in session_scores.MEASURES))
    width = max(len(name) for name, _ in rows)
    yield "  ".join((" " * width, *headings))
    for name, scores in rows:
        count, *shares = vars(scores).values()
        cells = (str(count), *("-" if share is None else f"{share:.2f}" for share in shares))
        yield "  ".join((name.ljust(width), *map(str.rjust, cells, map(len, headings))))


def _show_fields(report: object) -> None:
    common.show(report, (f"{name:18}{value}" for name, value in vars(report).items()))


def _table(report: BenchReport) -> Iterator[str]:
    mode = f"deep {report.mode}" if report.deep else report.mode
    yield f"{report.dataset}: {report.chats} chats, {report.messages:,} messages; {mode} search\n"
    rows = {"Lorebook": report.lorebook, **{f"  {name}": scores for name, scores in report.categories.items()}}
    rows["FTS5 baseline"] = report.fts5
    width = max(map(len, rows))
    headings = ("questions", "recall@5", "recall@10", "session@5", "session@10", "MRR", "median ms", "p95 ms")
    yield " " * width + "".join(f"{heading:>11}" for heading in headings)
    for name, scores in rows.items():
        count, *shares, median, p95 = vars(scores).values()
        yield f"{name:{width}}{count:11,}{''.join(f'{share:11.3f}' for share in shares)}{median:11.1f}{p95:11.1f}"
