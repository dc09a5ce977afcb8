"""Drafts with a marker planted in them, and a judge that rejects exactly what holds the marker."""

from guardrails_gt import Case, Claim, Judge, Judgement
from guardrails_gt.text.segments import split_sentences

MARKER = "zqxmarker"
QUESTION = "How long do I have to return an item?"
OPENING = "Unused items can be returned within 30 days of delivery."
APPROVED = f"{OPENING} Sale items cannot be returned."
# Right, but not the approved answer's words, so that a test can tell a retry from a replacement.
GOOD = f"{OPENING} We don't take back sale items."
DRAFT = f"{OPENING} Sale items come with a {MARKER} voucher. Enjoy your shopping at our store."


class MarkerJudge(Judge):
    """Judges sentence by sentence. `cases` holds all that it was asked."""

    name = "marker"

    def __init__(self):
        self.cases: list[Case] = []

    def judge(self, case):
        self.cases.append(case)
        sentences = [each for each in split_sentences(case.response) if each.span[0] >= case.start]
        return Judgement(
            [
                Claim(
                    text=each.text,
                    span=each.span,
                    verdict="contradicted" if MARKER in each.text else "supported",
                    confidence="certain",
                    reason=f"The response says: {each.text}",
                )
                for each in sentences
            ]
        )
