// Feeds the ADC from a list of 12-bit values: one per conversion, whatever the channel, in a loop.
import fs from 'node:fs';

const CONTROL = 0x00;
const FIFO_CONTROL = 0x08;
const START_ONCE = 1 << 2;
const CHANNEL_SHIFT = 12;
const CHANNEL_MASK = 7 << CHANNEL_SHIFT;

export function readAdcFile(path) {
  const words = fs.readFileSync(path, 'utf8').trim().split(/\s+/);
  const bad = words.find((word) => !/^\d+$/.test(word) || Number(word) > 4095);
  if (bad !== undefined) throw new Error(`${path}: expected integers from 0 to 4095, found "${bad.slice(0, 40)}"`);
  return Uint16Array.from(words, Number);
}

function mend(adc) {
  const write = adc.writeUint32.bind(adc);
  adc.writeUint32 = (register, value) => {
    write(register, value);
    // rp2040js leaves this bit set, so that any later change to the register starts a conversion.
    if (register === CONTROL) adc.cs &= ~START_ONCE;
    if (register === FIFO_CONTROL) adc.updateDMA();
  };
  // Its own setter uses the wrong mask, which breaks round-robin sampling.
  Object.defineProperty(adc, 'activeChannel', {
    get: () => (adc.cs & CHANNEL_MASK) >> CHANNEL_SHIFT,
    set: (channel) => (adc.cs = (adc.cs & ~CHANNEL_MASK) | (channel << CHANNEL_SHIFT)),
  });
}

export function attachAdc({ adc }, values) {
  mend(adc);
  const convert = adc.onADCRead;
  let conversions = 0;
  adc.onADCRead = (channel) => {
    adc.channelValues[channel] = values[conversions++ % values.length];
    convert(channel);
  };
}
