// A quicker way through the common Thumb instructions, with the same results and cycle counts as rp2040js, which
// decodes by a long chain of comparisons and ticks its clock after each instruction.
//
// Only registers, RAM and reads of flash are handled here, so no interrupt can arise on the way.
// Each handler returns the cycles it took, or DECLINED, with nothing changed, to leave the instruction to rp2040js.
const DECLINED = 0;
const [SP, LR, PC] = [13, 14, 15];
const RAM_START = 0x20000000;
const RAM_SIZE = 264 << 10;
const FLASH_START = 0x10000000;
const FLASH_SIZE = 16 << 20;

// In the order of their encodings.
const [STR, STRH, STRB, LDRSB, LDR, LDRH, LDRB, LDRSH] = [0, 1, 2, 3, 4, 5, 6, 7];

const inRam = (address, length) => address >= RAM_START && address <= RAM_START + RAM_SIZE - length;
const inFlash = (address, length) => address >= FLASH_START && address <= FLASH_START + FLASH_SIZE - length;

export class FastPath {
  constructor({ core, sramView, flashView }) {
    this.core = core;
    this.registers = new Int32Array(core.registers.buffer);
    this.ram = sramView;
    this.flash = flashView;
  }

  // Returns the cycles spent: it stops once they reach `limit`, or before an instruction that it declines.
  run(limit) {
    const { registers, ram, flash } = this;
    let spent = 0;
    while (spent < limit) {
      const pc = registers[PC] & ~1;
      let code; // The instruction, and above it the halfword that follows.
      if (inFlash(pc, 4)) code = flash.getInt32(pc - FLASH_START, true);
      else if (inRam(pc, 4)) code = ram.getInt32(pc - RAM_START, true);
      else break;
      registers[PC] = pc + 2;
      const cycles = this.execute(code & 0xffff, code >>> 16);
      if (cycles === DECLINED) {
        registers[PC] = pc;
        break;
      }
      spent += cycles;
    }
    return spent;
  }

  execute(op, next) {
    const { registers: r, core } = this;
    const low = op & 7;
    const source = r[(op >> 3) & 7];
    const upper = (op >> 8) & 7;
    const imm5 = (op >> 6) & 31;
    const imm8 = op & 255;
    switch (op >> 11) {
      case 0: // LSLS, or MOVS with no shift
        if (imm5) core.C = source << (imm5 - 1) < 0;
        r[low] = this.flagged(source << imm5);
        return 1;
      case 1: // LSRS
      case 2: // ASRS
        if (!imm5) return DECLINED;
        core.C = ((source >> (imm5 - 1)) & 1) === 1;
        r[low] = this.flagged(op & 0x800 ? (source >>> imm5) | 0 : source >> imm5);
        return 1;
      case 3: { // ADDS and SUBS, of a register or three bits
        const operand = op & 0x400 ? imm5 & 7 : r[imm5 & 7];
        r[low] = op & 0x200 ? this.subtract(source, operand) : this.add(source, operand);
        return 1;
      }
      case 4: r[upper] = this.flagged(imm8); return 1; // MOVS
      case 5: this.subtract(r[upper], imm8); return 1; // CMP
      case 6: r[upper] = this.add(r[upper], imm8); return 1;
      case 7: r[upper] = this.subtract(r[upper], imm8); return 1;
      case 8: return op & 0x400 ? this.highRegisters(op) : this.arithmetic(imm5 & 15, low, source);
      case 9: return this.transfer(LDR, upper, ((r[PC] + 2) & ~3) + imm8 * 4);
      case 10:
      case 11: return this.transfer((op >> 9) & 7, low, (source + r[imm5 & 7]) | 0);
      case 12: return this.transfer(STR, low, (source + imm5 * 4) | 0);
      case 13: return this.transfer(LDR, low, (source + imm5 * 4) | 0);
      case 14: return this.transfer(STRB, low, (source + imm5) | 0);
      case 15: return this.transfer(LDRB, low, (source + imm5) | 0);
      case 16: return this.transfer(STRH, low, (source + imm5 * 2) | 0);
      case 17: return this.transfer(LDRH, low, (source + imm5 * 2) | 0);
      case 18: return this.transfer(STR, upper, r[SP] + imm8 * 4);
      case 19: return this.transfer(LDR, upper, r[SP] + imm8 * 4);
      case 21: r[upper] = r[SP] + imm8 * 4; return 1; // ADD to SP
      case 22:
      case 23: return this.miscellaneous(op, low, source);
      case 26:
      case 27: // B, with a condition
        if (op >= 0xde00) return DECLINED;
        if (!core.checkCondition((op >> 8) & 15)) return 1;
        r[PC] += ((op << 24) >> 23) + 2;
        return 2;
      case 28: r[PC] += ((op << 21) >> 20) + 2; return 2; // B
      case 30: // BL, within 4 MB
        if (next < 0xf800) return DECLINED;
        r[LR] = (r[PC] + 2) | 1;
        r[PC] += (((op << 21) >> 9) | ((next & 0x7ff) << 1)) + 2;
        return 3;
      default: return DECLINED;
    }
  }

  flagged(result) {
    this.core.N = result < 0;
    this.core.Z = result === 0;
    return result;
  }

  add(a, b) {
    const result = (a + b) | 0;
    this.core.C = result >>> 0 < a >>> 0;
    this.core.V = ((a ^ result) & (b ^ result)) < 0;
    return this.flagged(result);
  }

  subtract(a, b) {
    const result = (a - b) | 0;
    this.core.C = a >>> 0 >= b >>> 0;
    this.core.V = ((a ^ b) & (a ^ result)) < 0;
    return this.flagged(result);
  }

  arithmetic(operation, target, operand) {
    const r = this.registers;
    const value = r[target];
    switch (operation) {
      case 0: r[target] = this.flagged(value & operand); return 1; // ANDS
      case 1: r[target] = this.flagged(value ^ operand); return 1; // EORS
      case 8: this.flagged(value & operand); return 1; // TST
      case 9: r[target] = this.subtract(0, operand); return 1; // NEGS
      case 10: this.subtract(value, operand); return 1; // CMP
      case 12: r[target] = this.flagged(value | operand); return 1; // ORRS
      case 13: r[target] = this.flagged(Math.imul(value, operand)); return 1; // MULS
      case 14: r[target] = this.flagged(value & ~operand); return 1; // BICS
      case 15: r[target] = this.flagged(~operand); return 1; // MVNS
      default: return DECLINED;
    }
  }

  highRegisters(op) {
    const r = this.registers;
    const source = (op >> 3) & 15;
    const target = ((op >> 4) & 8) | (op & 7);
    const operation = (op >> 8) & 3;
    const value = r[source];
    if (source === PC) return DECLINED;
    if (operation === 3 || (operation === 2 && target === PC)) { // BX, BLX, and MOV to PC
      if (value < 0) return DECLINED; // A return from an interrupt.
      if (operation === 3 && op & 0x80) r[LR] = r[PC] | 1;
      r[PC] = value & ~1;
      return 2;
    }
    if (target === PC || target === SP) return DECLINED;
    if (operation === 0) r[target] += value; // ADD
    else if (operation === 1) this.subtract(r[target], value); // CMP
    else r[target] = value; // MOV
    return 1;
  }

  transfer(kind, register, address) {
    const r = this.registers;
    let memory = this.ram;
    let offset = address - RAM_START;
    if (!inRam(address, 4)) {
      if (kind <= STRB || !inFlash(address, 4)) return DECLINED;
      memory = this.flash;
      offset = address - FLASH_START;
    }
    switch (kind) {
      case STR: memory.setInt32(offset, r[register], true); break;
      case STRH: memory.setInt16(offset, r[register], true); break;
      case STRB: memory.setInt8(offset, r[register]); break;
      case LDRSB: r[register] = memory.getInt8(offset); break;
      case LDR: r[register] = memory.getInt32(offset, true); break;
      case LDRH: r[register] = memory.getUint16(offset, true); break;
      case LDRB: r[register] = memory.getUint8(offset); break;
      case LDRSH: r[register] = memory.getInt16(offset, true); break;
    }
    return 2;
  }

  miscellaneous(op, target, source) {
    const r = this.registers;
    switch (op >> 8) {
      case 0xb0: r[SP] += (op & 0x80 ? -4 : 4) * (op & 0x7f); return 1; // SUB and ADD on SP
      case 0xb2: { // SXTH, SXTB, UXTH, UXTB
        const shift = op & 0x40 ? 24 : 16;
        r[target] = op & 0x80 ? (source << shift) >>> shift : (source << shift) >> shift;
        return 1;
      }
      case 0xb4:
      case 0xb5: return this.push(op);
      case 0xbc:
      case 0xbd: return this.pop(op);
      default: return DECLINED;
    }
  }

  push(op) {
    const { registers: r, ram } = this;
    if (!inRam(r[SP] - 36, 36)) return DECLINED;
    let offset = r[SP] - RAM_START;
    let cycles = 1;
    if (op & 0x100) ram.setInt32((offset -= 4), r[LR], true);
    for (let register = 7; register >= 0; register--) {
      if (!(op & (1 << register))) continue;
      ram.setInt32((offset -= 4), r[register], true);
      cycles++;
    }
    r[SP] = RAM_START + offset;
    return cycles;
  }

  pop(op) {
    const { registers: r, ram } = this;
    // Inside an interrupt, this may be the return from it.
    if (this.core.IPSR || !inRam(r[SP], 36)) return DECLINED;
    let offset = r[SP] - RAM_START;
    let cycles = 1;
    for (let register = 0; register < 8; register++) {
      if (!(op & (1 << register))) continue;
      r[register] = ram.getInt32(offset, true);
      offset += 4;
      cycles++;
    }
    if (op & 0x100) {
      r[PC] = ram.getInt32(offset, true) & ~1;
      offset += 4;
      cycles += 2;
    }
    r[SP] = RAM_START + offset;
    return cycles;
  }
}
