"""Offboarding, its handover, and what may follow: a restore, a successor, or expiry."""
