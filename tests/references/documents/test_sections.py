from guardrails_gt import ReferenceStore


def test_each_section_knows_its_page_and_headings(tmp_path):
    (tmp_path / "refunds.md").write_text(
        "---\ntitle: Refund policy\n---\n## Annual plans\n\nRefunds take 5 days.\n\n## Empty\n"
    )
    [section] = ReferenceStore.from_documents(tmp_path).list()
    assert section.questions == ("Refund policy: Annual plans",)
    assert section.answer == "Refunds take 5 days."
    assert section.metadata["source"] == "refunds.md"
    assert section.metadata["headings"] == ["Refund policy", "Annual plans"]
