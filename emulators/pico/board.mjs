// A Pico: one chip at a time, and the things around it. A reset swaps in a new chip, so no state can leak across.
import { attachAdc } from './adc.mjs';
import { rp2040js } from './cache.mjs';
import { FastPath } from './fastpath.mjs';
import { attachPins } from './pins.mjs';
import { attachSlave, feedUart, mendUart } from './uart.mjs';

const FLASH_START = 0x10000000;
const WATCHDOG = 0x40058;
const NANOS_PER_CYCLE = 8;
const SECOND_CORE_FIFO = [0x50, 0x54, 0x58];
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

export class Board {
  boots = 0;
  powerCuts = 0;
  nanosAsleep = 0;
  #wiring;
  #chip;
  #fastPath;
  #nanosOfEarlierBoots = 0;
  #pendingRestart = null;

  // wiring: { flash, usbHost, adcValues, uartInput, uartBaud, onUartByte, slave, pins, fastPath }
  constructor(wiring) {
    this.#wiring = wiring;
    this.#boot();
  }

  get nanos() {
    return this.#nanosOfEarlierBoots + this.#chip.clock.nanos;
  }

  receiveOnUart(bytes) {
    for (const byte of bytes) this.#chip.uart[0].feedByte(byte);
  }

  // Takes effect before the next instruction.
  cutPower() {
    this.powerCuts++;
    this.#pendingRestart = () => this.#boot();
  }

  // Runs for `nanos` of emulated time, or until the core has worked for `cycles`. Sleep is skipped.
  run(nanos, cycles) {
    const { clock, core } = this.#chip;
    const end = clock.nanos + nanos;
    while (cycles > 0 && clock.nanos < end && !this.#pendingRestart) {
      const remaining = end - clock.nanos;
      const quietNanos = clock.nextAlarm ? Math.min(clock.nanosToNextAlarm, remaining) : remaining;
      if (core.waiting) {
        clock.tick(quietNanos);
        this.nanosAsleep += quietNanos;
        cycles--;
      } else {
        const spent = this.#execute(Math.min(cycles, Math.ceil(quietNanos / NANOS_PER_CYCLE)));
        clock.tick(spent * NANOS_PER_CYCLE);
        cycles -= spent;
      }
    }
    this.#pendingRestart?.();
  }

  #execute(quietCycles) {
    const { core } = this.#chip;
    const spent = this.#wiring.fastPath && !core.interruptsUpdated ? this.#fastPath.run(quietCycles) : 0;
    return spent || core.executeInstruction();
  }

  #boot() {
    const { flash, usbHost, adcValues, uartInput, uartBaud, onUartByte, slave, pins } = this.#wiring;
    this.#nanosOfEarlierBoots = this.#chip ? this.nanos : 0;
    this.#pendingRestart = null;
    this.boots++;

    const chip = (this.#chip = new rp2040js.RP2040());
    chip.logger = SILENT;
    flash.attach(chip);
    usbHost.attach(chip);
    attachAdc(chip, adcValues);
    attachPins(chip, pins);
    for (const uart of chip.uart) mendUart(chip, uart);
    feedUart(chip, chip.uart[0], uartInput, uartBaud);
    chip.uart[0].onByte = onUartByte;
    if (slave) attachSlave(chip, chip.uart[0], slave);
    omitSecondCore(chip.sio);
    // machine.reset() goes through the watchdog as well.
    const watchdog = chip.peripherals[WATCHDOG];
    watchdog.onWatchdogTrigger = () => {
      watchdog.alarm.enable = false; // Or it fires again at the same instant, for ever.
      this.#pendingRestart = () => this.#watchdogReset();
    };
    this.#fastPath = new FastPath(chip);
    chip.core.PC = FLASH_START;
  }

  // Unlike a power cut, this keeps RAM, the scratch registers and the reason for the reset.
  #watchdogReset() {
    const { sram, peripherals } = this.#chip;
    const { reason, scratchData } = peripherals[WATCHDOG];
    this.#boot();
    this.#chip.sram.set(sram);
    Object.assign(this.#chip.peripherals[WATCHDOG], { reason, scratchData });
  }
}

// rp2040js has one core, and complains on the console whenever the firmware looks for the other.
function omitSecondCore(sio) {
  const read = sio.readUint32.bind(sio);
  const write = sio.writeUint32.bind(sio);
  sio.readUint32 = (register) => (SECOND_CORE_FIFO.includes(register) ? 0xffffffff : read(register));
  sio.writeUint32 = (register, value) => SECOND_CORE_FIFO.includes(register) || write(register, value);
}
