"""The name that a persona goes by, on two machines."""

from support.machines import sync


def names(*books):
    return [book.personas.describe("owl").name for book in books]


def test_a_name_follows_its_persona_and_each_renaming(pair):
    a, b = pair
    a.personas.create("owl", name="Night Owl", description=None, like=None)
    sync(a, b, a)
    assert names(a, b) == ["Night Owl"] * 2
    b.personas.rename("owl", "Tawny")
    sync(a, b, a)
    assert names(a, b) == ["Tawny"] * 2
    a.personas.rename("owl", "Barn")
    b.personas.rename("owl", "Snowy")
    sync(a, b, a)
    assert names(a, b) == ["Snowy"] * 2
    assert [book.sync()[0].sent for book in pair] == [0, 0]


def test_a_name_that_gives_way_at_the_first_sync_is_reported(pair):
    for book, name in zip(pair, ("Barn", "Snowy"), strict=True):
        book.personas.create("owl", name=name, description=None, like=None)
    sync(pair[0])
    assert any("'Snowy' here" in warning for warning in pair[1].sync()[0].warnings)
    assert names(*pair) == ["Barn"] * 2
