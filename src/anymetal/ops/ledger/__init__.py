"""The route ledger: evidence that another route is faster on this host, and the decisions made from it."""
