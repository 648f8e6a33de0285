"""The SQLite store. docs/store.md describes its views and its times."""

from swinggate_host.store.from_capture import store_capture
from swinggate_host.store.reader import Gateway, LogLine, Loss, Store, open_store
from swinggate_host.store.signals import StoredSignal

__all__ = ["Gateway", "LogLine", "Loss", "Store", "StoredSignal", "open_store", "store_capture"]
