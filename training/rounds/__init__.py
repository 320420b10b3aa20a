"""Training rounds.

`api` or the command line asks `lifecycle` to start a round. `proposal` plans it from a snapshot of the labels, which
`snapshots` takes. A worker then runs it in `runner`, which makes a version and gives it to `training.versions.gate`.
"""
