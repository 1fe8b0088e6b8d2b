"""What was done and decided in each real host is stored once: as the turn ends, and after an import."""

from machine import FAILING_COMMAND, FAILURE_AND_FIX, FIXED_COMMAND
from mock_model import REPLY


def import_history(host, machine):
    report = machine.lorebook("import", machine.home / f".{host.name}")
    assert (report["added"], report["skipped"]) == (0, {})
    assert report["already_there"] >= 2


def test_a_failing_command_and_its_fix_are_stored_once(host, machine, model):
    host.install()
    for command in (FAILING_COMMAND, FIXED_COMMAND):
        call, permission = host.shell(command)
        model.on("Fix the total.", call)

    host.ask("Fix the total.", *permission)

    assert machine.commands() == FAILURE_AND_FIX
    import_history(host, machine)
    assert machine.commands() == FAILURE_AND_FIX


def test_a_dialog_answer_is_stored_once_with_its_question(host, machine):
    host.install()

    host.ask_and_choose("Round the totals.", "Which way?", ["Half even", "Half up"])

    wanted = [("user", "Round the totals.\n\n> Which way?\nHalf even"), ("assistant", REPLY)]
    assert [(message["role"], message["text"]) for message in machine.messages()] == wanted
    import_history(host, machine)
    assert [(message["role"], message["text"]) for message in machine.messages()] == wanted
