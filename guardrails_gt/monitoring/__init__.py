"""Metrics, the audit log, its report and the alert rules."""
