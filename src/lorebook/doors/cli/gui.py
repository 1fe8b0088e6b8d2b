"""`lorebook gui`."""

import threading
import webbrowser
from contextlib import closing

import click

from lorebook.base.errors import Unavailable
from lorebook.base.lazy import lazy_imports
from lorebook.doors.cli import common

with lazy_imports():
    from lorebook.doors.http import runner
    from lorebook.doors.viewer import app, guard, page_request

_USUAL_PORT = 8738


@common.command(shared=common.VIEW)
@click.option("--open", "opens", is_flag=True, help="Open it in the browser.")
@click.option("--read-only", is_flag=True, help="Allow no changes to memory.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"The default is {_USUAL_PORT}, or any free port if that is taken."
)
def gui(opens: bool, read_only: bool, port: int | None) -> None:
    """Browse and correct your memory in a web browser.

    Example: lorebook gui --open
    """
    # The viewer's package is loaded first, so that a missing extra is reported in its name.
    keys, view = guard.Keys(), common.open_book().view
    books = page_request.Books(view.persona, view.domain if click.get_current_context().meta["domain"] else None)
    try:
        listener, address = runner.listen("127.0.0.1", _USUAL_PORT if port is None else port)
    except Unavailable:
        if port is not None:
            raise
        listener, address = runner.listen("127.0.0.1", 0)
    with listener, closing(books):
        application, url = app.create_app(books, keys, read_only=read_only), f"{address}/?token={keys.token}"
        common.show(
            {"url": url},
            f"The viewer is at {url}\nKeep that address private, since it gives access to your memory. "
            "Press Ctrl-C to stop.",
        )
        if opens:
            # A browser in the terminal would not return until it is closed.
            link = f"{address}/?token={keys.single_use()}"
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        runner.run(application, listener)
