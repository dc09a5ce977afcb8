"""What a sync changes in a store, and what it must leave alone."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document

from guardrails_gt import ReferenceStore, UsageError
from guardrails_gt._models import embedder
from guardrails_gt.references import editing
from guardrails_gt.references.store import backend_of
from tests.support.command import ROOT
from tests.support.documents import write

FEE, TIME, POST = "A return label costs $4.99.", "You have 30 days.", "Shipping costs $6.95."
NEW_FEE = FEE.replace("4.99", "5.99")
RETURNS = f"# Returns\n## Fees\n{FEE}\n## Time\n{TIME}\n"


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "help", {"returns.md": RETURNS, "a/shipping.md": f"## Fees\n{POST}"})


@pytest.fixture
def store(folder):
    store = ReferenceStore()
    store.sync(folder, approved_by="support")
    return store


def in_force(store):
    return {each.answer: each.id for each in store.list(status="approved")}


def versions(store):
    return backend_of(store).versions()


def approve_all(store):
    for draft in store.list(status="draft"):
        store.approve(draft.id, version=draft.version, by="legal")


def test_a_sync_follows_the_pages_and_can_be_repeated(folder, database_url):
    with ReferenceStore(database_url) as store, ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda _: store.sync(folder, approved_by="support"), range(2)))
        assert sorted(len(each.added) for each in reports) == [0, 3]
        ids = in_force(store)
        write(folder, {"returns.md": f"# Returns\n## Fees\n{NEW_FEE}"})
        before = versions(store)
        planned = store.sync(folder, approved_by="support", dry_run=True)
        assert versions(store) == before
        report = store.sync(folder, approved_by="support")
        assert report == planned
        assert (report.changed, report.retired, report.unchanged) == (
            [ids[FEE]],
            [ids[TIME]],
            [ids[POST]],
        )
        assert in_force(store) == {NEW_FEE: ids[FEE], POST: ids[POST]}


@pytest.mark.parametrize(
    ("name", "page", "fee"),
    [
        ("returns.md", f"# Returns\n## New\nHello.\n## Time\n{TIME}\n## Fees\n{NEW_FEE}", NEW_FEE),
        ("returns.md", RETURNS.replace("Fees", "Costs").replace(FEE, NEW_FEE), NEW_FEE),
        ("returns.md", RETURNS.replace("Returns", "Back").replace(FEE, "Free."), "Free."),
        ("returns.md", f"# Returns\n## Fees\nNone in shops.\n## Fees\n{FEE}\n## Time\n{TIME}", FEE),
        ("moved/back.md", RETURNS.replace(FEE, NEW_FEE), NEW_FEE),
    ],
)
def test_ids_survive_edits_moves_and_reordering(folder, store, name, page, fee):
    ids = in_force(store)
    (folder / "returns.md").unlink()
    report = store.sync(write(folder, {name: page}), approved_by="support")
    assert (in_force(store)[fee], in_force(store)[TIME], report.retired) == (
        ids[FEE],
        ids[TIME],
        [],
    )


def test_without_an_approver_every_change_waits(folder, store):
    ids = in_force(store)
    report = store.sync(write(folder, {"returns.md": f"# Returns\n## Fees\n{NEW_FEE}"}))
    assert (report.drafts, report.to_retire, in_force(store)) == ([ids[FEE]], [ids[TIME]], ids)
    approve_all(store)
    assert set(in_force(store)) == {NEW_FEE, POST}
    assert "removed_from_page" not in store.rollback(ids[TIME], version=2, by="legal").metadata


def test_drafts_are_withdrawn_when_the_page_goes_back(folder, store):
    store.sync(write(folder, {"returns.md": f"# Returns\n## Fees\n{NEW_FEE}\n## New\nHello."}))
    store.sync(write(folder, {"returns.md": RETURNS}))
    assert store.list(status="draft") == []
    assert set(in_force(store)) == {FEE, TIME, POST}


PAGES = st.dictionaries(
    st.sampled_from(["a.md", "b.md"]),
    st.lists(
        st.tuples(st.sampled_from("XY"), st.sampled_from([FEE, NEW_FEE, TIME])),
        min_size=1,
        max_size=3,
    ),
    min_size=1,
)


@settings(max_examples=25)
@given(st.lists(st.tuples(PAGES, st.sampled_from([None, "support"])), min_size=1, max_size=4))
def test_after_any_edits_a_second_sync_changes_nothing_and_approval_gives_the_pages(steps):
    store = ReferenceStore()
    for pages, by in steps:
        documents = [
            Document("".join(f"## {h}\n{text}\n" for h, text in parts), metadata={"source": name})
            for name, parts in pages.items()
        ]
        store.sync(documents, source="help", approved_by=by)
        once = versions(store)
        store.sync(documents, source="help", approved_by=by)
        assert versions(store) == once
    approve_all(store)
    assert sorted(
        (each.metadata["source"], each.metadata["headings"][1], each.answer)
        for each in store.list(status="approved")
    ) == sorted({(name, *part) for name, parts in pages.items() for part in parts})


def test_other_sources_scopes_and_people_are_left_alone(folder, store):
    store.add("Returns: Fees", FEE, approved_by="legal", metadata={"source": "returns.md"})
    store.sync(folder, source="partner", approved_by="support")
    store.sync(folder, scope="eu", approved_by="support")
    others = [v for v in versions(store) if v.scope or v.metadata.get("synced_from") != "help"]
    (folder / "returns.md").unlink()
    assert len(store.sync(folder, approved_by="support").retired) == 2
    assert len(others) == 7
    assert all(store.history(each.id) == [each] for each in others)


def test_what_a_person_edited_or_retired_stays_so(folder, store):
    ids = in_force(store)
    store.add(
        "Fee?", "Ask us.", id=ids[FEE], approved_by="legal", metadata=store.get(ids[FEE]).metadata
    )
    store.retire(ids[TIME], by="legal")
    before = versions(store)
    write(folder, {"returns.md": RETURNS.replace(FEE, NEW_FEE)})
    [note] = store.sync(folder, approved_by="support").notes
    assert versions(store) == before
    assert "Roll it back to version 1" in note
    store.rollback(ids[FEE], version=1, by="legal")
    store.sync(folder, approved_by="support")
    assert set(in_force(store)) == {NEW_FEE, POST}


def test_phrasings_and_settings_that_a_person_added_are_kept(folder, store):
    fee = store.get(in_force(store)[FEE])
    phrasings = [*fee.questions, "Is a label free?"]
    store.add(phrasings, FEE, id=fee.id, threshold=0.9, metadata=fee.metadata)
    assert store.sync(folder, approved_by="support").changed == []
    approve_all(store)
    store.sync(write(folder, {"returns.md": RETURNS.replace(FEE, NEW_FEE)}), approved_by="support")
    new = store.get(fee.id)
    assert (new.answer, [*new.questions], new.threshold) == (NEW_FEE, phrasings, 0.9)


def test_another_folder_of_the_same_name_is_refused_and_a_moved_one_is_not(folder, store, tmp_path):
    german = write(tmp_path / "de/help", {"returns.md": "Ein Etikett kostet 5 €."})
    with pytest.raises(UsageError, match="--source"):
        store.sync(german, approved_by="support")
    assert len(store.sync(shutil.copytree(folder, tmp_path / "new/help")).unchanged) == 3


@pytest.mark.parametrize("left", [None, {}, {"a.md": "", "b.doc": "x"}, {"a.md": "# Only a title"}])
def test_a_folder_without_text_retires_nothing(folder, store, left):
    before = versions(store)
    shutil.rmtree(folder)
    if left is not None:
        folder.mkdir()
        write(folder, left)
    with pytest.raises(UsageError, match=r"There is no folder|Found no text"):
        store.sync(folder, approved_by="support")
    assert versions(store) == before


def test_the_sections_of_an_unreadable_file_or_folder_stay(folder, store, monkeypatch):
    scandir = os.scandir

    def refuse(path):
        # File modes would not stop root, who runs the tests in a container.
        if Path(path).name == "a":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    write(folder, {"returns.md": b"\0\1", "new.md": "Hello."})
    (folder / "loop").symlink_to(folder)
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        report = store.sync(folder, approved_by="support")
    assert set(report.unreadable) == {"a/", "returns.md"}
    assert set(in_force(store)) == {FEE, TIME, POST, "Hello."}


def test_a_sync_that_fails_halfway_changes_nothing(folder, database_url, monkeypatch):
    def fail_on_the_last(reference):
        if reference.answer == TIME:
            raise KeyboardInterrupt
        return reference

    with ReferenceStore(database_url) as store:
        store.sync(folder)
        before = versions(store)
        monkeypatch.setattr(editing, "_EDITS_AT_ONCE", 1)
        monkeypatch.setattr(editing, "storable", fail_on_the_last)
        write(folder, {"returns.md": RETURNS.replace(FEE, NEW_FEE).replace("Time", "When")})
        with pytest.raises(KeyboardInterrupt):
            store.sync(folder, approved_by="support")
        assert versions(store) == before


def test_only_changed_sections_are_embedded_again(folder, tmp_path, monkeypatch):
    embedded, embed = [], embedder.embed
    monkeypatch.setattr(
        embedder, "embed", lambda texts, *a, **k: embedded.extend(texts) or embed(texts, *a, **k)
    )

    def embedded_by_a_sync():
        embedded.clear()
        with ReferenceStore(tmp_path / "refs.db") as store:
            store.sync(folder, approved_by="support")
            backend_of(store).lookup.warm()
        return " ".join(embedded)

    assert TIME in embedded_by_a_sync()
    assert embedded_by_a_sync() == ""
    write(folder, {"returns.md": RETURNS.replace(FEE, NEW_FEE)})
    texts = embedded_by_a_sync()
    assert NEW_FEE in texts
    assert TIME not in texts


def test_a_store_of_format_1_takes_a_sync_and_keeps_what_it_had(folder, tmp_path):
    store = ReferenceStore(shutil.copy(ROOT / "tests/references/formats/1.sqlite", tmp_path))
    before = store.history("returns")
    assert len(store.sync(folder, scope="eu", approved_by="support").added) == 3
    assert store.history("returns") == before


def test_the_commands(folder, cli):
    sync = ("refs", "sync", folder, "--store", "refs.db")
    assert len(cli(*sync, "--dry-run", "--json").json["added"]) == 3
    assert not Path("refs.db").exists()
    assert "3 sections added" in cli(*sync, "--approved-by", "support").out
    write(folder, {"returns.md": f"# Returns\n## Fees\n{NEW_FEE}", "bad\x1b[2J.pdf": "x"})
    shown = cli(*sync).out
    assert "1 changed" in shown
    assert "bad\\x1b[2J.pdf is cut short" in shown
    assert "to retire it" in cli("refs", "list", "--store", "refs.db", "--status", "draft").out
    assert (
        "1 of them retired"
        in cli("refs", "approve", "--all", "--by", "me", "--store", "refs.db").out
    )
    assert set(in_force(ReferenceStore("refs.db"))) == {NEW_FEE, POST}
    assert len(cli("refs", "list", "--references", folder, "--json").json) == 2


@pytest.mark.parametrize("backup", ["backup.csv", "backup.json"])
def test_imports_and_exports_keep_the_sections_with_their_source(folder, cli, backup):
    approving = ("--store", "refs.db", "--approved-by", "support")
    cli("refs", "sync", folder, *approving)
    Path("faq.csv").write_text("question,answer\nReturns: Fees,Ask us.\n")
    imported = cli("refs", "import", "faq.csv", "--retire-missing", "--json", *approving).json
    assert (len(imported["new"]), imported["retired"]) == (1, [])
    cli("refs", "export", backup, "--store", "refs.db")
    assert cli("refs", "import", backup, "--store", "new.db", "--on-conflict", "keep").status == 0
    assert len(cli("refs", "sync", folder, "--store", "new.db", "--json").json["unchanged"]) == 3
