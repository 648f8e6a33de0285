"""Plays a fake board's stream through a plan's input, on CPython or MicroPython."""

from swinggate.core.block import FILLED, HEADER


def play(build, board, size, allocated=lambda: 0):
    """Lets `size` more bytes arrive each pass. Returns the rows' words, counters, note, and bytes allocated."""
    gateway = build(board.hardware)
    gateway.router.start()
    reader, rows = gateway.router.adapters[0], gateway.blocks[0].rows
    words = []
    grown = 0
    for _ in range(len(board.stream) // size + 30):
        board.wait(20_000)
        board.arrived = min(board.arrived + size, len(board.stream))
        before = allocated()
        gateway.clock.read()
        reader.poll()
        grown += allocated() - before
        words.extend(rows[HEADER : rows[FILLED]])
        rows[FILLED] = HEADER
    return [words, list(reader.counters[: reader.counter_count]), list(reader.note[: reader.note_length]), grown]
