"""Receives what gateways send, stores it and acks it. `core` does no I/O but the store's; `loop` gives it ports."""
