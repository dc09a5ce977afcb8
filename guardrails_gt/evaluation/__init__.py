"""Batch runs of the very check that serves, and thresholds from labelled rows."""

from guardrails_gt.evaluation.run import Run, evaluate

__all__ = ["Run", "evaluate"]
