"""`lorebook semantic`."""

from collections.abc import Iterator

import click

from lorebook.app.health.status import IndexStatus
from lorebook.base.settings import MULTILINGUAL_MEGABYTES
from lorebook.doors.cli import common
from lorebook.doors.cli.common import open_book, show

url_option = click.option("--url", help="The service's address, if it is not the usual one.")
key_option = click.option(
    "--key", metavar="env:NAME|file:PATH", help="Where to read the service's key from. Do not give the key itself."
)


@common.group()
def semantic() -> None:
    """See or change the model for search by meaning.

    Example: lorebook semantic status
    """


@semantic.command()
def status() -> None:
    """Show the embedding model, and how much it has indexed.

    Example: lorebook semantic status
    """
    _show(open_book().status().index)


@semantic.command()
@click.argument("embedder")
@url_option
@key_option
@click.option("--yes", is_flag=True, help="Agree to send all of your memory to the service.")
@click.option(
    "--query-prefix",
    metavar="TEXT",
    help="The text that the model expects before each query. Well-known models need none.",
)
@click.option("--passage-prefix", metavar="TEXT", help="The text that the model expects before each passage.")
def configure(embedder: str, yes: bool, **options: str | None) -> None:
    """Try an embedder, and switch to it if it works.

    EMBEDDER is multilingual, local:HUB-ID, local:/FOLDER, openai:MODEL, ollama:MODEL, google:MODEL, or off. Memory is
    then embedded again in the background, while search goes on.

    Example: lorebook semantic configure ollama:nomic-embed-text
    """
    book = open_book()
    if embedder == "multilingual":
        click.echo(f"The model is a download of about {MULTILINGUAL_MEGABYTES} MB, the first time.", err=True)
    _show(common.with_consent(lambda agreed: book.use_embedder(embedder, may_send=agreed, **options), yes))


def _show(found: IndexStatus) -> None:
    common.warn([found.warning])
    show(found, _lines(found))


def _lines(found: IndexStatus) -> Iterator[str]:
    yield f"Embedder: {found.embedder}" + (f" at {found.url}" if found.url else "")
    if found.embedded is None:
        yield "Search uses keywords only."
    else:
        rest = " `lorebook index` embeds the rest now." if found.embedded < found.passages else ""
        yield f"{found.embedded:,} of {common.counted(found.passages, 'passage')} embedded.{rest}"
