// The UARTs: a transmitter that takes its time, and a sensor or an RS-485 slave on UART0.
const DATA = 0x00;
const RECEIVE_STATUS = 0x04;
const OVERRUN = 1 << 3;
const FLAGS = 0x18;
const DIVISOR = 0x24;
const [BUSY, TRANSMIT_FULL, TRANSMIT_EMPTY] = [1 << 3, 1 << 5, 1 << 7];
const UART_FUNCTION = 2;
const FIFO_SIZE = 32;
const TRANSMIT_INTERRUPT = 1 << 5;
const PARITY_ENABLED = 1 << 1;
const TWO_STOP_BITS = 1 << 3;
const START_DELAY_NANOS = 10e6;
const BITS_IN_8N1 = 10;

function byteSeconds(uart) {
  const line = uart.lineCtrlRegister;
  return (1 + uart.wordLength + (line & PARITY_ENABLED ? 1 : 0) + (line & TWO_STOP_BITS ? 2 : 1)) / uart.baudRate;
}

// rp2040js has no overrun flag, asks for no DMA, and keeps its FIFO through the reset with which a UART is opened.
function mendReceiver(chip, uart) {
  let status = 0;
  const request = () => (uart.rxFIFO.empty ? chip.dma.clearDREQ(uart.dreq.rx) : chip.dma.setDREQ(uart.dreq.rx));
  const feed = uart.feedByte.bind(uart);
  uart.feedByte = (byte) => {
    if (uart.rxFIFO.full) status = OVERRUN;
    feed(byte);
    // A byte shows on the RX pins as one dip, at its end.
    for (const pin of chip.gpio.filter((each) => each.functionSelect === UART_FUNCTION && each.index % 4 === 1)) {
      for (const level of [true, false, true]) pin.setInputValue(level);
    }
    request();
  };
  const read = uart.readUint32.bind(uart);
  uart.readUint32 = (register) => {
    const value = register === RECEIVE_STATUS ? status : read(register);
    if (register === DATA) request();
    return value;
  };
  const write = uart.writeUint32.bind(uart);
  uart.writeUint32 = (register, value) => {
    if (register === DIVISOR) while (!uart.rxFIFO.empty) uart.readUint32(DATA);
    if (register === DIVISOR || register === RECEIVE_STATUS) status = 0;
    if (register !== RECEIVE_STATUS) write(register, value);
  };
}

// rp2040js sends in no time, and holds the interrupt high for ever, which hangs machine.UART().
function mendTransmitter(chip, uart) {
  uart.checkInterrupts = () => chip.setInterrupt(uart.irq, Boolean(uart.interruptStatus & uart.interruptMask));
  const waiting = []; // The byte on the wire, and then the FIFO.
  const departure = chip.clock.createAlarm(() => {
    const byte = waiting.shift();
    if (waiting.length) departure.schedule(byteSeconds(uart) * 1e9);
    uart.onByte?.(byte);
    uart.interruptStatus |= TRANSMIT_INTERRUPT;
    uart.checkInterrupts();
  });
  const write = uart.writeUint32.bind(uart);
  uart.writeUint32 = (register, value) => {
    if (register !== DATA) write(register, value);
    else if (waiting.push(value & 0xff) === 1) departure.schedule(byteSeconds(uart) * 1e9);
  };
  const read = uart.readUint32.bind(uart);
  uart.readUint32 = (register) => {
    if (register !== FLAGS || !waiting.length) return read(register);
    const fifo = (waiting.length === 1 ? TRANSMIT_EMPTY : 0) | (waiting.length > FIFO_SIZE ? TRANSMIT_FULL : 0);
    return (read(register) & ~TRANSMIT_EMPTY) | BUSY | fifo;
  };
}

export function mendUart(chip, uart) {
  mendReceiver(chip, uart);
  mendTransmitter(chip, uart);
}

// A slave behind a transceiver, which passes a byte only if any direction pin suits it from start to end.
// It answers 3.5 characters after a request, or 1.75 ms above 19200 baud. `replies` maps hex to hex.
export function attachSlave(chip, uart, { direction, replies }) {
  const pin = chip.gpio[direction];
  let turnedAt = 0;
  pin?.addListener(() => (turnedAt = chip.clock.nanos));
  const passes = (sending) =>
    !pin || (pin.outputValue === sending && chip.clock.nanos - turnedAt >= byteSeconds(uart) * 1e9);
  let request = '';
  let reply = [];
  const arrival = chip.clock.createAlarm(() => {
    const byte = reply.shift();
    if (passes(false)) uart.feedByte(byte);
    if (reply.length) arrival.schedule(byteSeconds(uart) * 1e9);
  });
  uart.onByte = (byte) => {
    request = passes(true) ? (request + byte.toString(16).padStart(2, '0')).slice(-16) : '';
    if (!replies[request]) return;
    reply = [...Buffer.from(replies[request], 'hex')];
    arrival.schedule(((uart.baudRate > 19200 ? 1.75e-3 : 3.5 * byteSeconds(uart)) + byteSeconds(uart)) * 1e9);
  };
}

// A sender yields [seconds since the previous byte, byte]. This one copies the receiver's settings.
function* matchedSender(uart, bytes) {
  for (const byte of bytes) yield [byteSeconds(uart), byte];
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
