"""The audit log: every guarded call, in SQLite or PostgreSQL."""

from guardrails_gt.monitoring.audit.log import AuditLog

__all__ = ["AuditLog"]
