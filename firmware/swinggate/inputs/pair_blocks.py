"""Blocks of lines, a key and a value on each, as VE.Direct sends. The last value is a byte that makes all sum to 0."""

from swinggate.core.block import END, WIDTH
from swinggate.inputs.characters import LINE_FEED
from swinggate.inputs.pairs import AFTER_PAIRS, split_pairs
from swinggate.inputs.parsing import ParsingInput
from swinggate.inputs.records import (
    ACCEPT,
    AT,
    BEGINS,
    ENDS,
    FULL,
    IN_STEP,
    LONGEST,
    NEXT_ROW,
    REJECT,
    SKIPPING,
    SYNC,
    VERDICT,
)
from swinggate.shim import const, micropython, ptr8, ptr32

ASIDE = const(AFTER_PAIRS)  # starts a message that runs to a line feed, may come anywhere, and is no part of a block
CLOSING_LENGTH = const(AFTER_PAIRS + 1)
CLOSING = const(AFTER_PAIRS + 2)  # the bytes before the checksum, from the line feed on


@micropython.viper
def _draft_blocks(buffer: ptr8, at: int, state: ptr32, rows: ptr32) -> None:
    row = state[NEXT_ROW]
    begins = at
    total = 0
    matched = 0
    aside = -1
    while at < state[FULL] and row < rows[END]:
        byte = buffer[at] & 255
        at += 1
        closed = int(matched == state[CLOSING_LENGTH])
        if closed or at - begins > state[LONGEST]:
            if state[SYNC] != SKIPPING:
                rows[row + BEGINS] = begins
                rows[row + ENDS] = at - 1
                rows[row + VERDICT] = REJECT
                if closed and state[SYNC] == IN_STEP and ((total + byte) & 255) == 0:
                    rows[row + VERDICT] = ACCEPT
                row += rows[WIDTH]
            state[SYNC] = IN_STEP if closed else SKIPPING
            begins = at
            total = 0
            matched = 0
            aside = -1
        elif aside >= 0:
            if byte == LINE_FEED:
                # Move the block so far up over the aside.
                length = at - aside
                while aside > begins:
                    aside -= 1
                    buffer[aside + length] = buffer[aside]
                begins += length
                aside = -1
        elif byte == state[ASIDE]:
            aside = at - 1
        else:
            total += byte
            matched = matched + 1 if byte == state[CLOSING + matched] else int(byte == LINE_FEED)
    state[AT] = begins
    state[NEXT_ROW] = row


class PairBlocks(ParsingInput):
    def split(self) -> None:
        _draft_blocks(self.buffer, self.state[AT], self.state, self.block.rows)
        split_pairs(self.buffer, self.names, self.state, self.block.rows)
