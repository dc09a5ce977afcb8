import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrails_gt.text.pleasantries import states_nothing
from guardrails_gt.text.segments import settled_end, split_segments

PIECES = [
    *("# ", "- ", "1. ", "> ", "**", "`", "```\n", "|", "|---|\n", "\n", "\n\n", "    ", "[", "]("),
    *(
        ")",
        "<b>",
        "<!--",
        "-->",
        "\\",
        "&amp;",
        "\0",
        "\ud83d",
        "\u200b",
        "😀",
        ". ",
        ", and ",
        "; ",
    ),
    *("The fee is ", "$4.99", "e.g. ", "30 days", "Returns are free", "?", "https://a.example/b"),
]
MARKDOWN = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)


def texts(markdown):
    return [segment.text for segment in split_segments(markdown)]


def test_sentences_are_not_cut_at_figures_or_abbreviations():
    reply = "It costs **$4.99**, e.g. for Dr. Lee. See [the page](https://a.example/x.html)."
    first, second = split_segments(reply)
    assert first.text == "It costs $4.99, e.g. for Dr. Lee."
    assert reply[slice(*first.span)] == "It costs **$4.99**, e.g. for Dr. Lee."
    assert "https://a.example/x.html" in second.text


def test_a_compound_statement_is_split():
    assert len(texts("Shipping takes five days, and returns are free of charge.")) == 2


def test_a_list_item_keeps_its_lead_in():
    *_, last = split_segments("The Pro plan includes:\n\n- 2 TB\n- Phone support")
    assert (last.text, last.lead) == ("Phone support", "The Pro plan includes:")


def test_a_table_row_repeats_its_headings():
    row = texts("| Plan | Price |\n|---|---|\n| Pro | $12 |")[-1]
    assert all(word in row for word in ("Plan", "Pro", "Price", "$12"))


@pytest.mark.parametrize("text", ["Hi there! 😀", "Thanks for reaching out!", "Anything else?"])
def test_pleasantries_state_nothing(text):
    assert all(map(states_nothing, texts(text)))


@pytest.mark.parametrize(
    "text", ["No.", "Thanks, your $50 is on its way!", "Did you know it's $5?"]
)
def test_a_friendly_claim_is_still_a_claim(text):
    assert not states_nothing(text)


@given(MARKDOWN)
def test_spans_lie_inside_any_text(markdown):
    for segment in split_segments(markdown):
        assert 0 <= segment.span[0] < segment.span[1] <= len(markdown)
    assert 0 <= settled_end(markdown) <= len(markdown)


@given(MARKDOWN, MARKDOWN)
def test_no_markup_hides_a_figure(before, after):
    assert any("7319" in text for text in texts(f"{before} pay $7319 now {after}"))


@pytest.mark.parametrize("unit", ["> ", "- ", "[", "*", "`", "|", "<", "1. ", "(", "a, and ", "\n"])
def test_deep_nesting_and_long_runs_end(unit):
    assert any("$5" in text for text in texts(unit * 10_000 + " The fee is $5."))
