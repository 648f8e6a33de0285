// The emulated Pico's process, started by emulator.py with its settings as one JSON argument.
//
// Each line on stdin is a JSON command, answered on stdout with the board's counters. When stdin ends, the parent
// has gone and so does this process. Stdin and the serial descriptor must be non-blocking.
import fs from 'node:fs';
import { readAdcFile } from './adc.mjs';
import { Board } from './board.mjs';
import { END_OF_FILE, tryRead } from './descriptors.mjs';
import { Flash } from './flash.mjs';
import { UsbHost } from './usb.mjs';

const CYCLES_BETWEEN_POLLS = 125_000;
const UNPACED_SLICE_NANOS = 20e6;
const NAP_MILLIS = 1;
// After a slow stretch the board may make up this much time. More would fire its timeouts before the host's.
const MAX_CATCH_UP_NANOS = 100e6;

const nap = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, NAP_MILLIS);
const wallNanos = () => performance.now() * 1e6;

class Emulator {
  #commandBuffer = Buffer.alloc(256);
  #commandText = '';
  #cutAtOperation = null;
  #liveUart = null; // A named pipe, whose bytes reach UART0 as they come.
  #uartBuffer = Buffer.alloc(4);

  constructor(settings) {
    const uartOutput = settings.uartOutput && fs.openSync(settings.uartOutput, 'w');
    const isLive = settings.uart && fs.statSync(settings.uart).isFIFO();
    if (isLive) this.#liveUart = fs.openSync(settings.uart, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
    const uniqueId = Buffer.from(settings.uniqueId, 'hex');
    this.flash = new Flash(settings.flash, uniqueId, settings.flashJournal, settings.eraseSeconds);
    this.usbHost = new UsbHost(settings.serialFd);
    this.board = new Board({
      flash: this.flash,
      usbHost: this.usbHost,
      adcValues: settings.adc ? readAdcFile(settings.adc) : [0],
      uartInput: settings.uart && !isLive ? fs.readFileSync(settings.uart) : [],
      uartBaud: settings.uartBaud,
      slave: settings.slave,
      pins: settings.pins ?? {},
      fastPath: settings.fastPath,
      onUartByte: (byte) => uartOutput && fs.writeSync(uartOutput, Uint8Array.of(byte)),
    });
    this.flash.onOperation = () => this.flash.operations === this.#cutAtOperation && this.board.cutPower();
  }

  // For a host on a pty: emulated time gets ahead of the wall clock only by the waits for flash.
  runPaced(clockPath) {
    const clock = fs.openSync(clockPath, 'r+');
    const pacedNanos = () => this.board.nanos - this.flash.busyNanos;
    let origin = wallNanos();
    while (this.#poll()) {
      origin = Math.max(origin, wallNanos() - pacedNanos() - MAX_CATCH_UP_NANOS);
      const target = wallNanos() - origin;
      this.board.run(target - pacedNanos(), CYCLES_BETWEEN_POLLS);
      fs.writeSync(clock, Float64Array.of(this.board.nanos / 1e9), 0, 8, 0);
      if (pacedNanos() >= target - 1) {
        this.usbHost.exchange();
        nap();
      }
    }
  }

  // For one script: as fast as possible, but time stands still for a slow reader, so that no output is lost.
  runUnpaced() {
    while (this.#poll()) {
      if (this.board.boots > 1) throw new Error('the board reset itself; serve it on a pty to test resets');
      if (this.usbHost.stalled) nap();
      else this.board.run(UNPACED_SLICE_NANOS, CYCLES_BETWEEN_POLLS);
    }
  }

  #poll() {
    const count = tryRead(0, this.#commandBuffer, this.#commandBuffer.length);
    if (count === END_OF_FILE) return false;
    const lines = (this.#commandText + this.#commandBuffer.toString('utf8', 0, count)).split('\n');
    this.#commandText = lines.pop();
    for (const line of lines) this.#obey(JSON.parse(line));
    if (this.#liveUart !== null) {
      const arrived = tryRead(this.#liveUart, this.#uartBuffer, this.#uartBuffer.length);
      this.board.receiveOnUart(this.#uartBuffer.subarray(0, arrived));
    }
    this.usbHost.exchange();
    return true;
  }

  #obey({ cutPower, cutPowerAfter, tears, hostSleeps }) {
    const { board, flash } = this;
    if (cutPower) {
      board.cutPower();
      board.run(0, 0);
    }
    if (hostSleeps) this.usbHost.sleep(hostSleeps);
    if (cutPowerAfter !== undefined) {
      this.#cutAtOperation = cutPowerAfter && flash.operations + cutPowerAfter;
      flash.tornOperation = tears ? this.#cutAtOperation : null;
    }
    const counters = { flashOperations: flash.operations, boots: board.boots, powerCuts: board.powerCuts };
    const times = { seconds: board.nanos / 1e9, secondsAsleep: board.nanosAsleep / 1e9 };
    fs.writeSync(1, `${JSON.stringify({ ...counters, ...times, flashWear: flash.wear })}\n`);
  }
}

Error.stackTraceLimit = 0; // Every empty poll throws EAGAIN, and a trace would be most of its cost.
try {
  const settings = JSON.parse(process.argv[2]);
  const emulator = new Emulator(settings);
  if (settings.paced) emulator.runPaced(settings.clock);
  else emulator.runUnpaced();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
