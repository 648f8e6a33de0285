// Drives input pins, and runs the PIO's state machines on the chip's clock.
const NANOS_PER_CYCLE = 8;
const SIO = 5;
const LOOK_NANOS = 1e6;

// rp2040js steps them from a timer of the host's. Here they catch up whenever something could tell: before a pin
// changes, and before the firmware touches a register. That serves programs that drive no pin and raise no interrupt.
function clockPio(chip) {
  const reached = new Map();
  const catchUp = () => {
    const now = chip.clock.nanos;
    for (const machine of chip.pio.flatMap((pio) => pio.machines)) {
      const cycle = (machine.clockDivInt + machine.clockDivFrac / 256) * NANOS_PER_CYCLE;
      let nanos = reached.get(machine) ?? now;
      while (machine.enabled && !machine.waiting && nanos + cycle <= now) {
        const before = machine.cycles;
        machine.step();
        nanos += (machine.cycles - before) * cycle;
      }
      reached.set(machine, machine.enabled && !machine.waiting ? nanos : now);
    }
  };
  for (const pio of chip.pio) {
    pio.run = () => {};
    for (const access of ['readUint32', 'writeUint32']) {
      const plain = pio[access].bind(pio);
      pio[access] = (...given) => (catchUp(), plain(...given));
    }
  }
  return catchUp;
}

// `trains` gives each driven pin a list of [seconds, edges]: it changes so many times, each that long after the last.
// A pin starts high, and its trains start once the firmware has set it up.
export function attachPins(chip, trains = {}) {
  const catchUp = clockPio(chip);
  for (const [number, train] of Object.entries(trains)) {
    const pin = chip.gpio[number];
    const waits = (function* () {
      while (pin.functionSelect !== SIO) yield LOOK_NANOS;
      for (const [seconds, edges] of train) {
        for (let edge = 0; edge < edges; edge++) {
          yield seconds * 1e9;
          catchUp();
          pin.setInputValue(!pin.rawInputValue);
        }
      }
    })();
    const alarm = chip.clock.createAlarm(() => {
      const { done, value } = waits.next();
      if (!done) alarm.schedule(value);
    });
    pin.rawInputValue = true;
    alarm.schedule(LOOK_NANOS);
  }
}
