"""`lorebook gui`."""

import threading
import webbrowser
from contextlib import closing

import click

from lorebook.doors.cli import common

_USUAL_PORT = 8738


@click.command()
@click.option("--open", "opens", is_flag=True, help="Open it in the browser.")
@click.option("--read-only", is_flag=True, help="Leave out everything that changes memory.")
@click.option("--port", type=click.IntRange(0, 65535), help=f"Else {_USUAL_PORT}, or if that is taken any free one.")
@common.view_options
def gui(opens: bool, read_only: bool, port: int | None) -> None:
    """See, check and correct memory in a browser.

    Example: lorebook gui --open
    """
    from lorebook.doors.viewer.app import create_app
    from lorebook.doors.viewer.guard import Keys
    from lorebook.doors.viewer.page_request import Books

    from lorebook.doors.http import runner  # isort: skip (the viewer names the missing extra)
    from lorebook.base.errors import Unavailable

    view, keys = common.open_book().view, Keys()
    books = Books(view.persona, view.domain if click.get_current_context().meta["domain"] else None)
    try:
        listener, address = runner.listen("127.0.0.1", _USUAL_PORT if port is None else port)
    except Unavailable:
        if port is not None:
            raise
        listener, address = runner.listen("127.0.0.1", 0)
    with listener, closing(books):
        application, url = create_app(books, keys, read_only=read_only), f"{address}/?token={keys.token}"
        common.show({"url": url}, f"The viewer is at {url}\nThat address is its key. Ctrl-C stops it.")
        if opens:
            # A browser in the terminal would not return until it is closed.
            threading.Thread(
                target=webbrowser.open, args=[f"{address}/?token={keys.single_use()}"], daemon=True
            ).start()
        runner.run(application, listener)
