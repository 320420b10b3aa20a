"""The audit trail: who viewed, changed, exported and promoted what."""
