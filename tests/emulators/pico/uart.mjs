// The UARTs: a mend for their transmit interrupt, and a sensor on UART0's receive line.
const DATA = 0x00;
const TRANSMIT_INTERRUPT = 1 << 5;
const PARITY_ENABLED = 1 << 1;
const TWO_STOP_BITS = 1 << 3;
const START_DELAY_NANOS = 10e6;
const BITS_IN_8N1 = 10;

// rp2040js holds the interrupt high for ever, which hangs machine.UART(). A chip raises it when a byte has left.
export function mendTransmitInterrupt(chip, uart) {
  uart.checkInterrupts = () => chip.setInterrupt(uart.irq, Boolean(uart.interruptStatus & uart.interruptMask));
  const write = uart.writeUint32.bind(uart);
  uart.writeUint32 = (register, value) => {
    write(register, value);
    if (register === DATA) {
      uart.interruptStatus |= TRANSMIT_INTERRUPT;
      uart.checkInterrupts();
    }
  };
}

// A sender yields [seconds since the previous byte, byte]. This one copies the receiver's settings.
function* matchedSender(uart, bytes) {
  for (const byte of bytes) {
    const line = uart.lineCtrlRegister;
    const bits = 1 + uart.wordLength + (line & PARITY_ENABLED ? 1 : 0) + (line & TWO_STOP_BITS ? 2 : 1);
    yield [bits / uart.baudRate, byte];
  }
}

// This one sends 8N1 at its own rate. The receiver waits for a falling edge, then samples where it expects the
// middle of each bit, so a wrong rate garbles the bytes as it would on a wire. Times are in the sender's bits.
function* fixedRateSender(uart, bytes, baud) {
  const level = (time) => {
    const byte = bytes[Math.floor(time / BITS_IN_8N1)];
    if (byte === undefined) return 1;
    const frame = (1 << 9) | (byte << 1);
    return (frame >> Math.floor(time % BITS_IN_8N1)) & 1;
  };
  let previousStop = 0;
  for (let edge = 0; edge < bytes.length * BITS_IN_8N1; edge++) {
    if (!level(edge - 1) || level(edge)) continue;
    const bitTime = baud / uart.baudRate;
    let byte = 0;
    for (let bit = 0; bit < 8; bit++) byte |= level(edge + (bit + 1.5) * bitTime) << bit;
    const stop = edge + 9.5 * bitTime;
    yield [(stop - previousStop) / baud, byte];
    previousStop = stop;
    edge = Math.floor(stop);
  }
}

// Sends the bytes once, starting shortly after the firmware first sets a baud rate.
export function feedUart(chip, uart, bytes, senderBaud) {
  const sender = senderBaud ? fixedRateSender(uart, bytes, senderBaud) : matchedSender(uart, bytes);
  let onTheWire = null;
  const arrival = chip.clock.createAlarm(() => {
    if (onTheWire !== null) uart.feedByte(onTheWire);
    const { done, value } = sender.next();
    if (done) return;
    onTheWire = value[1];
    arrival.schedule(value[0] * 1e9);
  });
  uart.onBaudRateChange = () => {
    uart.onBaudRateChange = null;
    arrival.schedule(START_DELAY_NANOS);
  };
}
