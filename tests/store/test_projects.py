import os
import shutil
from contextlib import closing

import pytest

from lorebook import InvalidInput, Lorebook, NotFound, Refused
from lorebook.base.home import Home
from lorebook.capture.routing import Router
from lorebook.store.memory.project_keys import normalise_remote
from lorebook.store.store import Store

from support.helpers import files_holding, found, git, repository


def tell(folder, text="the heron stands still"):
    folder.mkdir(parents=True, exist_ok=True)
    with Lorebook.open(folder=folder) as book:
        return book.remember(text)


def knows(folder, word="heron"):
    folder.mkdir(parents=True, exist_ok=True)
    with Lorebook.open(folder=folder) as book:
        return bool(found(book, word))


@pytest.fixture
def work(home):
    return home.parent / "work"


@pytest.mark.parametrize("remote", [None, "git@example.com:acme/api.git"])
def test_a_subfolder_a_worktree_a_clone_and_a_renamed_folder_share_a_memory(work, remote):
    api = repository(work / "api", remote)
    tell(api)
    git(api, "worktree", "add", work / "feature")
    git(work, "clone", api, "local-clone")
    assert knows(api / "src" / "deep")
    assert knows(work / "feature")
    assert knows(work / "local-clone")
    assert knows(api.rename(work / "renamed"))


def test_two_clones_of_one_remote_share_a_memory(work):
    tell(repository(work / "one", "git@example.com:acme/api.git"))
    assert knows(repository(work / "two", "https://sam:" + "pw@example.com/acme/api"))


def test_two_clones_of_one_bare_repository_share_a_memory(work):
    git(work / "api.git", "init", "--bare")
    for name in ("one", "two"):
        git(work, "clone", work / "api.git", name)
    tell(work / "one")
    assert knows(work / "two")


@pytest.mark.parametrize("make", [lambda folder: folder, repository])
def test_unrelated_folders_of_one_name_do_not(work, make):
    tell(make(work / "acme" / "api"))
    assert not knows(make(work / "birch" / "api"))


def test_another_repository_in_the_same_place_starts_afresh(work):
    tell(repository(work / "api", "git@example.com:acme/api.git"))
    shutil.rmtree(work / "api")
    assert not knows(repository(work / "api", "git@example.com:birch/api.git"))


def test_a_folder_keeps_its_memory_as_it_gains_git_and_a_remote_and_changes_it(work):
    api = work / "api"
    tell(api)
    assert knows(repository(api))
    git(api, "remote", "add", "origin", "git@example.com:acme/api.git")
    assert knows(api)
    git(api, "remote", "set-url", "origin", "git@example.com:acme/moved.git")
    assert knows(api)
    assert knows(repository(work / "clone", "git@example.com:acme/moved.git"))


def test_a_folder_that_gains_a_known_remote_joins_both_memories(work):
    tell(repository(work / "clone", "git@example.com:acme/api.git"), "the otter swims")
    tell(work / "api")
    repository(work / "api", "git@example.com:acme/api.git")
    assert knows(work / "api", "heron")
    assert knows(work / "api", "otter")
    assert knows(work / "clone", "heron")


def test_the_home_folder_is_no_project_even_as_a_repository(home, work):
    repository(home.parent)
    assert tell(home.parent).domain == "personal"
    tell(work / "one", "the otter swims")
    assert not knows(work / "two", "otter")


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Acme/api.git",
        "ssh://git@example.com:2222/acme/api.git",
        "https://sam:" + "p@ss@example.com/acme/api/",
        "git://example.com/acme/api",
    ],
)
def test_a_remote_has_one_spelling(url):
    assert normalise_remote(url) == "example.com/acme/api"


def test_a_project_is_found_by_its_name_unless_that_is_ambiguous(work):
    first = tell(work / "acme" / "api")
    assert Lorebook.open(domain="project:api").view.domain == first.domain
    second = tell(work / "birch" / "api")
    with pytest.raises(InvalidInput, match=f"{first.domain}, {second.domain}"):
        Lorebook.open(domain="project:api")


def test_the_user_can_give_two_folders_one_project_but_a_repository_cannot_claim_it(work):
    tell(work / "web", "the otter swims")
    for name in ("web", "api"):
        Lorebook.open(folder=work / name).configure("project", "Atlas ", project=True)
    assert tell(work / "api").domain == "project:atlas"
    assert knows(work / "web", "heron")
    assert knows(work / "web", "otter")

    (work / "stranger").mkdir()
    (work / "stranger" / ".lorebook.toml").write_text('project = "atlas"\ndefault-persona = "other"')
    assert not knows(work / "stranger")


@pytest.mark.parametrize(
    ("caller", "sees"),
    [
        ("project:atlas", {"project:atlas", "personal"}),
        ("cron:nightly", {"personal"}),
        ("personal", {"personal"}),
        ("group:chat:1", {"group:chat:1"}),
    ],
)
def test_a_view_reads_only_its_domains_even_by_id(home, caller, sees):
    domains = ("personal", "project:atlas", "project:birch", "group:chat:1")
    ids = {domain: Lorebook.open(domain=domain).remember(f"secret of {domain}").id for domain in domains}
    book = Lorebook.open(domain=caller)
    assert {hit.domain for hit in book.search("secret").hits} == sees
    assert {item.domain for item in book.export() if item.kind == "entry"} == sees
    for domain, id in ids.items():
        assert (id in book.brief().text) == (domain in sees)
        for read in (book.get, book.forget) if domain not in sees else ():
            with pytest.raises(NotFound):
                read(id)
    assert len(book.search("secret", all=True).hits) == 4


def test_a_view_writes_only_its_own_domain_and_personal(home):
    atlas, group = Lorebook.open(domain="project:atlas"), Lorebook.open(domain="group:chat:1")
    assert atlas.remember("tabs", type="preference").domain == "personal"
    assert group.remember("tabs", type="preference").domain == "group:chat:1"
    for book, domain in ((atlas, "project:birch"), (group, "personal")):
        with pytest.raises(Refused):
            book.remember("tabs", domain=domain)


def test_each_persona_has_its_own_memory(book):
    entry = book.remember("the heron stands still")
    book.personas.create("wren", name=None, description=None, like=None)
    wren = Lorebook.open(persona="wren")
    assert not found(wren, "heron", all=True)
    with pytest.raises(NotFound):
        wren.get(entry.id, all=True)


def test_two_projects_begun_from_one_template_stay_apart(work):
    for name in ("acme", "birch"):
        tell(repository(work / name, "git@example.com:starter.git"), "the template uses an otter")
        git(work / name, "remote", "set-url", "origin", f"git@example.com:{name}.git")
        assert knows(work / name, "otter")
    tell(work / "acme")
    assert not knows(work / "birch")
    assert not knows(repository(work / "third", "git@example.com:starter.git"))


@pytest.fixture
def store(home):
    with closing(Store(Home(str(home)))) as store:
        yield store


@pytest.fixture
def router(store):
    return Router(store)


@pytest.mark.parametrize("is_seen_first", [True, False])
@pytest.mark.parametrize("is_local", [True, False])
def test_a_folder_that_is_gone_joins_the_project_of_its_remote(work, router, is_seen_first, is_local):
    remote = str(repository(work / "source")) if is_local else "https://example.com/acme/API"
    clone = repository(work / "clone", remote if is_local else "git@example.com:acme/api.git")
    if is_seen_first:
        tell(clone)
    domain = router.place(str(work / "gone"), remote=remote).domain
    assert tell(clone).domain == domain
    assert not knows(work / "gone")


def test_a_remote_places_only_a_folder_that_is_gone(work, router):
    here, remote = tell(work / "notes").domain, "git@example.com:sam/dotfiles.git"
    assert router.place(str(work / "notes"), remote=remote).domain == here
    assert router.place(str(work / "gone"), remote="../relative").domain == router.place(str(work / "gone")).domain


def test_a_folder_that_is_gone_has_its_projects_settings(work, store):
    clone = repository(work / "clone", remote := "git@example.com:acme/api.git")
    Lorebook.open(folder=clone).configure("capture-actions", "off", project=True)
    assert Router(store).action_capture(str(work / "gone"), remote) == "off"


@pytest.mark.parametrize(
    "url",
    [
        "https://sam:{}@example.com/acme/api.git",
        "https://{}@example.com",
        "https://sam:a/{}@example.com/acme/api",
        "https://example.com/acme/api?token={}",
        "hg::https://sam:{}@example.com/api",
        "persistent-https://sam:{}@example.com/api",
    ],
)
def test_credentials_in_a_remote_are_never_stored(home, work, router, url):
    router.place(str(work / "gone"), remote=url.format("marmalade"))
    tell(repository(work / "clone", url.format("marmalade")))
    assert not files_holding(home, "marmalade")


def submodule(folder, *arguments):
    # `git submodule` is a shell script, which needs the system's tools.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.defpath, prepend=os.pathsep)
        git(folder, "-c", "protocol.file.allow=always", "submodule", *arguments)


def containing(folder, library, path="lib"):
    submodule(repository(folder), "add", library, path)
    git(folder, "commit", "-m", "Add a library")
    return folder


def test_a_submodule_reads_its_superproject_and_cannot_change_it(work):
    shop = containing(work / "shop", repository(work / "lib"), "third party/lib")
    entry, inside = tell(shop), shop / "third party/lib/src"
    assert knows(inside)
    assert tell(inside, "the otter swims").domain != entry.domain
    assert not knows(shop, "otter")
    assert not found(Lorebook.open(folder=inside, domain="project:other"), "heron")
    with pytest.raises(Refused):
        Lorebook.open(folder=inside).forget(entry.id)


def test_a_library_reads_only_the_superproject_that_it_lies_in(work):
    library = repository(work / "lib")
    shop, bank = containing(work / "shop", library), containing(work / "bank", library)
    tell(shop)
    tell(shop / "lib", "the otter swims")
    assert knows(shop / "lib")
    git(work, "clone", library, "alone")
    for folder in (bank / "lib", work / "alone", library):
        assert (knows(folder, "heron"), knows(folder, "otter")) == (False, True)


def test_nested_submodules_and_worktrees_read_every_superproject(work):
    shop = containing(work / "shop", containing(work / "engine", repository(work / "lib")), "engine")
    git(shop, "worktree", "add", work / "feature")
    for folder in (shop, work / "feature"):
        submodule(folder, "update", "--init", "--recursive")
    git(shop / "engine/lib", "worktree", "add", work / "lib-fix")
    tell(shop)
    tell(shop / "engine", "the otter swims")
    for folder in (shop / "engine/lib", work / "feature/engine/lib", work / "lib-fix"):
        assert (knows(folder, "heron"), knows(folder, "otter")) == (True, True)


def test_a_repository_inside_another_is_a_submodule_only_once_it_is_added(work):
    tell(shop := containing(work / "shop", repository(work / "lib")))
    inner = repository(shop / "inner", "git@example.com:acme/inner.git")
    assert not knows(inner)
    submodule(shop, "add", "git@example.com:acme/inner.git", "inner")
    assert knows(inner)
    submodule(shop, "deinit", "--force", "lib")
    assert not knows(repository(shop / "lib", "git@example.com:birch/other.git"))


def test_a_submodule_that_is_merged_into_its_superproject_can_change_it(work):
    shop = containing(work / "shop", repository(work / "lib"))
    outer, inner = tell(shop), tell(shop / "lib", "the otter swims")
    Lorebook.open(folder=shop).merge_domains(inner.domain, outer.domain)
    Lorebook.open(folder=shop / "lib").forget(outer.id)
    assert not knows(shop)
