"""Write a small home as this version does, for every later version to open. Run it once for each release:

    python tests/released/record.py FOLDER

FOLDER is a new one, whose path ends up in the home.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from lorebook import Lorebook, __version__
from lorebook.base.json_codec import to_json

PASSPHRASE = "a released remote"


def contents(home):
    """What a home shows. Nothing in it depends on today's date."""
    shown = {}
    for persona in ("default", "wren"):
        with Lorebook.open(home, persona=persona, domain="personal", worker=False) as book:
            items = sorted(book.export(all=True), key=lambda item: item.id)
            evidence = {item.id: book.why(item.id, all=True) for item in items if item.kind == "entry"}
            shown[persona] = {
                "items": items,
                "actions": book.actions(limit=0, all=True),
                "sessions": {
                    it.id: [it.title, it.turns, it.files, it.commits] for it in book.sessions(limit=0, all=True)
                },
                "evidence": {id: [why.quotations, why.chain, why.use.pinned] for id, why in evidence.items()},
                "graph": book.graph(history=True, all=True).assertions,
                "subjects": book.subjects(all=True),
                "files": book.persona_files(daily_notes=9),
                "team": [book.team_records(team.name) for team in book.teams()],
            }
    # Whether an entry needs a check depends on a repository, which is no part of a home.
    return json.loads(
        to_json(shown), object_hook=lambda fields: fields | {"needs_check": None} if "id" in fields else fields
    )


def _add_and_remove_notes(book, folder):
    """A folder's notes do not sync, so they have to go again for the home to show the same as its remote."""
    folder.mkdir()
    (folder / "plan.md").write_text("Ship the relay.")
    book.remove_source(book.add_source(folder, notes=True).name, all=True)


def _record(user):
    sys.path.append(str(Path(__file__).parents[2] / "examples"))
    import tour

    def lorebook(*arguments, input=""):
        command = [Path(sys.executable).with_name("lorebook"), *arguments]
        return subprocess.run(command, input=input, cwd=user / "tidepool", text=True, check=True, capture_output=True)

    Lorebook.open().configure("embedder", "off")
    tour.fill(user / "tidepool")
    lorebook("persona", "create", "wren")
    lorebook("remember", "Grüße, 世界 🙂", "--persona", "wren", "--domain", "personal")
    with Lorebook.open(folder=user / "tidepool") as book:
        book.write(None, [], daily_note="Replayed the charges.", user_profile="Sam runs Tidepool.")
        # Only a long file's additions are logged apart from it.
        for number in range(8):
            book.write(None, [], daily_note=f"Replayed batch {number} of the charges. " * 20)
        book.refuse(book.search(status="reported_done").hits[0].id)
        book.correct_assertion(book.save("relay", "runs_on", "Fly").id, "Fly.io Machines")
        book.review(book.rules()[0].id, "accept")
        book.pin(book.correct(book.search(type="discovery").hits[0].id, "Fonts made the tests slow.").id)
        book.get(book.done(book.search(type="task").hits[0].id).id)
        book.undo(book.remember("Taken back").id)
        book.forget(book.remember("Forgotten").id)
        book.erase(book.remember("Erased zebra").id)
        book.move(book.remember("Moved").id, "personal")
        book.rename_subject("invoices", "invoicing")
        book.register_predicate("audited_by")
        book.add_domain("group:telegram:1", grant=[book.view.domain])
        book.archive_idle("group:*", 3650)
        _add_and_remove_notes(book, user / "notes")
        book.add_messages("posted", [{"role": "user", "text": "Handed over by a program"}])
        book.configure_team("core", member="sam")
        book.activate(book.publish("Deploy with make ship").id)
        book.pause(user / "secret")
        book.add_remote("drive", user / "remote", passphrase=PASSPHRASE)
        book.sync()
        book.remove_remote("drive")
        book.backup(user / "backup.db")
    lorebook("token", "create", "agent")
    expected = contents(user / ".lorebook")
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "late", "prompt_id": "1", "cwd": str(user)}
    lorebook("config", "set", "recall", "off")
    lorebook("hook", "claude", input=json.dumps(payload | {"prompt": "Still in the inbox"}))
    (user / "expected.json").write_text(json.dumps(expected))
    with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "w:xz") as archive:
        for name in (".lorebook", "remote", "backup.db", "expected.json"):
            archive.add(user / name, name, filter=lambda one: None if "/cache" in one.name else one)


if __name__ == "__main__":
    (user := Path(sys.argv[1]).resolve()).mkdir(parents=True)
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=str(user), PATH=path, LANG="C.UTF-8", TZ="UTC", LOREBOOK_WORKER="off")
    os.chdir(user)
    _record(user)
