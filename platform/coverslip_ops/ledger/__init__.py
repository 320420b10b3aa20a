"""The ledger of erasures and removals, which keeps a restore from bringing them back."""
