"""Where and when: the node selector, reservations and backfill, and the ledger that commits."""
