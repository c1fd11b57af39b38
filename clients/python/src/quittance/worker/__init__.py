"""The worker's side of the protocol: polls, leases and reports."""
