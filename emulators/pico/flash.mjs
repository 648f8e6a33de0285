// The flash chip, which rp2040js lacks. It outlives resets, and the process too if it has a file.
import fs from 'node:fs';
import { bootRom, firmware } from './cache.mjs';

const CHIP_SIZE = 2 << 20;
const ADDRESS_SPACE = 16 << 20;
const ERASED = 0xff;
const [SECTOR, PAGE] = [4096, 256];
// As on the simulated board: a Winbond W25Q's typical and longest times, and a guess at how often the longest comes.
const [PAGE_SECONDS, ERASE_SECONDS, SLOW_ERASE_SECONDS] = [0.0004, 0.045, 0.4];
const SLOW_ERASE_SHARE = 0.02;

// The boot ROM's flash routines would drive the chip over SPI. Each is replaced by "bkpt n; bx lr".
const [IGNORE, ERASE, PROGRAM] = [1, 2, 3];
const BREAKPOINTS = { IF: IGNORE, EX: IGNORE, FC: IGNORE, CX: IGNORE, RE: ERASE, RP: PROGRAM };
const FUNCTION_TABLE_POINTER = 0x14;
const BKPT = 0xbe00;
const BX_LR = 0x4770;

const SSI = 0x18000;
const SSI_DATA = 0x60;
const READ_UNIQUE_ID = 0x4b;
const BYTES_BEFORE_UNIQUE_ID = 5;

function patchedBootRom() {
  const rom = new Uint8Array(bootRom);
  const view = new DataView(rom.buffer);
  for (let entry = bootRom.readUInt16LE(FUNCTION_TABLE_POINTER); bootRom.readUInt16LE(entry); entry += 4) {
    const breakpoint = BREAKPOINTS[bootRom.toString('latin1', entry, entry + 2)];
    const address = bootRom.readUInt16LE(entry + 2) & ~1;
    if (breakpoint) {
      view.setUint16(address, BKPT | breakpoint, true);
      view.setUint16(address + 2, BX_LR, true);
    }
  }
  return new Uint32Array(rom.buffer);
}

export class Flash {
  bytes = new Uint8Array(ADDRESS_SPACE).fill(ERASED);
  operations = 0;
  busyNanos = 0;
  wear = {}; // Erases, by sector.
  tornOperation = null; // The number of one that is left partly done.
  onOperation = () => {};
  #chance = 20_400_000;
  #eraseSeconds;
  #file = null;
  #journal;
  #uniqueId;

  // Whatever an image holds past the end of the chip is mapped too: Pico.run passes files in that way.
  constructor(imagePath, uniqueId, journalPath, eraseSeconds) {
    this.#eraseSeconds = eraseSeconds;
    this.#journal = journalPath && fs.openSync(journalPath, 'w');
    this.#uniqueId = uniqueId;
    if (imagePath) {
      this.#file = fs.openSync(imagePath, fs.constants.O_RDWR | fs.constants.O_CREAT);
      this.bytes.set(fs.readFileSync(this.#file));
    }
    this.bytes.set(firmware);
    this.#save(0, CHIP_SIZE);
  }

  attach(chip) {
    chip.loadBootrom(patchedBootRom());
    chip.flash = this.bytes;
    chip.flash16 = new Uint16Array(this.bytes.buffer);
    chip.flashView = new DataView(this.bytes.buffer);
    chip.onBreak = (breakpoint) => this.#romCall(chip, breakpoint);
    this.#answerUniqueId(chip.peripherals[SSI]);
  }

  #romCall(chip, breakpoint) {
    const [offset, second, third] = chip.core.registers;
    if (breakpoint === ERASE) {
      for (let at = offset; at < offset + second; at += SECTOR) {
        this.wear[at / SECTOR] = (this.wear[at / SECTOR] ?? 0) + 1;
      }
      const seconds = this.#eraseSeconds ?? (this.#random() < SLOW_ERASE_SHARE ? SLOW_ERASE_SECONDS : ERASE_SECONDS);
      this.#operate(chip, offset, second, (seconds * second) / SECTOR, () => ERASED);
    } else if (breakpoint === PROGRAM) {
      const seconds = this.#eraseSeconds === 0 ? 0 : (PAGE_SECONDS * third) / PAGE;
      // Programming can only clear bits.
      this.#operate(chip, offset, third, seconds, (i) => this.bytes[offset + i] & chip.readUint8(second + i));
    } else if (breakpoint !== IGNORE) {
      throw new Error(`the firmware crashed: breakpoint ${breakpoint} at 0x${chip.core.PC.toString(16)}`);
    }
  }

  // The firmware has turned interrupts off. They stay pending while the clock's alarms run the peripherals and DMA.
  #operate(chip, offset, length, seconds, newByte) {
    const share = this.operations + 1 === this.tornOperation ? this.#random() : 1;
    for (let i = 0; i < Math.floor(share * length); i++) this.bytes[offset + i] = newByte(i);
    const nanos = Math.round(share * seconds * 1e9);
    chip.clock.tick(nanos);
    this.busyNanos += nanos;
    this.#save(offset, length);
    if (this.#journal) {
      fs.writevSync(this.#journal, [Uint32Array.of(offset, length), this.bytes.subarray(offset, offset + length)]);
    }
    this.operations++;
    this.onOperation();
  }

  // Park and Miller's generator, so that every run is the same.
  #random() {
    this.#chance = (this.#chance * 48271) % 0x7fffffff;
    return this.#chance / 0x7fffffff;
  }

  #save(offset, length) {
    if (this.#file !== null) fs.writeSync(this.#file, this.bytes, offset, length, offset);
  }

  #answerUniqueId(ssi) {
    const read = ssi.readUint32.bind(ssi);
    const write = ssi.writeUint32.bind(ssi);
    let reply = [];
    ssi.readUint32 = (register) => (register === SSI_DATA && reply.length ? reply.shift() : read(register));
    ssi.writeUint32 = (register, value) => {
      if (register === SSI_DATA && value === READ_UNIQUE_ID && !reply.length) {
        reply = [...new Uint8Array(BYTES_BEFORE_UNIQUE_ID), ...this.#uniqueId];
      }
      write(register, value);
    };
  }
}
