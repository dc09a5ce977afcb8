"""From verdicts to a score. Pure: no model, database or network."""
