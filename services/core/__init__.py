"""What every subject stands on: the lock, the mirror, the ledger, leadership, access and errors."""
