"""Reads recordings as loggers, historians and spreadsheets save them, a batch of rows at a time."""

from .model import ABSENT, BAD, GOOD, Batch, Cells, Column
from .options import ReadOptions
from .recording import Recording, open_recording

__all__ = ["ABSENT", "BAD", "GOOD", "Batch", "Cells", "Column", "ReadOptions", "Recording", "open_recording"]
