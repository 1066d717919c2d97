"""Bills and usage: views of the one ledger."""
