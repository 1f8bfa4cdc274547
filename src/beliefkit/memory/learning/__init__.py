"""The numerical core of `reconcile`: learns reliability, copies and confusion from all votes."""
