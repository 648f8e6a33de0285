"""Writes numbers and labels into a line of text, exactly and off the heap. Each returns where it stopped."""

from __future__ import annotations

from swinggate.shim import const, micropython, ptr8, ptr32

MOST_DIGITS = const(120)

# A scale is how many digits follow the point, how many there are in all, and then, from the last digit up,
# the digits of three weights: for `top`, for a word's high half, and for its low half.
_PLACES = const(0)
_DIGITS = const(1)
_WEIGHTS = const(2)


@micropython.viper
def append(line: ptr8, at: int, source: ptr8, start: int, stop: int) -> int:
    while start < stop:
        line[at] = source[start]
        at += 1
        start += 1
    return at


@micropython.viper
def decimal(line: ptr8, at: int, digits: ptr8, scale: ptr8, top: int, words: ptr32, word: int, decades: int) -> int:
    """The weighted sum of `top` and `words[word]`, times 10**decades. `digits` is scratch."""
    high = words[word] >> 16
    low = words[word] & 0xFFFF
    carry = -1
    while carry < 0:
        carry = last = 0
        while last < scale[_DIGITS] & 255:
            weights = _WEIGHTS + 3 * last
            total = top * (scale[weights] & 255) + high * (scale[weights + 1] & 255) + low * (scale[weights + 2] & 255)
            total += carry
            carry = total // 10
            digits[last] = total - 10 * carry
            last += 1
        if carry < 0:
            line[at] = 45  # -
            at += 1
            top = 0 - top
            high = 0 - high
            low = 0 - low
    places = (scale[_PLACES] & 255) - decades
    digit = (scale[_DIGITS] & 255) - 1
    while digit > places and digit > 0 and digits[digit] == 0:
        digit -= 1
    last = places if places < 0 else 0
    while last < places and digits[last] == 0:
        last += 1
    while digit >= last:
        if digit == places - 1:
            line[at] = 46  # .
            at += 1
        line[at] = 48 + (digits[digit] & 255 if digit >= 0 else 0)
        at += 1
        digit -= 1
    return at


@micropython.viper
def escaped(line: ptr8, at: int, source: ptr8, start: int, stop: int, is_json: int) -> int:
    """What goes between quotes, at most 6 bytes for each. Control codes, and bytes that are not UTF-8, are \\u00XX."""
    while start < stop:
        byte = source[start] & 255
        length = 0
        if 32 <= byte < 127:
            length = 1
        elif 0xC2 <= byte <= 0xF4:
            length = 2 + int(byte >= 0xE0) + int(byte >= 0xF0)
            pair = byte << 8
            next_byte = start + 1
            while next_byte < start + length:
                if next_byte >= stop or (source[next_byte] & 0xC0) != 0x80:
                    length = 0
                elif next_byte == start + 1:
                    pair |= source[next_byte] & 255
                next_byte += 1
            # Overlong forms, surrogates, and what lies past Unicode.
            if 0xE000 <= pair < 0xE0A0 or 0xEDA0 <= pair < 0xEE00 or 0xF000 <= pair < 0xF090 or pair >= 0xF490:
                length = 0
        if byte == 34 or (byte == 92 and is_json):
            line[at] = 92 if is_json else 34
            at += 1
        if length == 0:
            line[at] = 92
            line[at + 1] = 117
            line[at + 2] = 48
            line[at + 3] = 48
            line[at + 4] = (byte >> 4) + (48 if byte < 160 else 87)
            line[at + 5] = (byte & 15) + (48 if (byte & 15) < 10 else 87)
            at += 6
            start += 1
        while length:
            line[at] = source[start]
            at += 1
            start += 1
            length -= 1
    return at


@micropython.viper
def is_formula(source: ptr8, start: int, stop: int) -> int:
    """Whether a spreadsheet would run this text: after spaces and apostrophes comes one of = + - @."""
    while start < stop:
        byte = source[start] & 255
        if byte != 32 and byte != 39:
            return int(byte == 61 or byte == 43 or byte == 45 or byte == 64)
        start += 1
    return 0
