"""The gateway core. It runs on a board and on CPython, from this one source."""

# MicroPython puts all but the smallest call frames on the heap for the length of the call, and searches for room from
# the bottom, past every small hole: half a millisecond a block on a Pico. This holds a place low in the heap until
# the router has started. Clearing a list frees it at once.
call_room = [None] * 400
