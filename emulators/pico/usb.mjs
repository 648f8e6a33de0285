// The USB host: joins the chip's serial port to a file descriptor, which stays open across resets.
import { rp2040js } from './cache.mjs';
import { tryRead, tryWrite } from './descriptors.mjs';

const BACKLOG_LIMIT = 4096;
const FRAME_NUMBER = 0x48;
const START_OF_FRAME_INTERRUPT = 1 << 17;
const SUSPENDED = 1 << 4;
const RESUMED = 1 << 11;
const NANOS_PER_FRAME = 1e6;
const IDLE_NANOS_BEFORE_SUSPEND = 3e6;

export class UsbHost {
  #fd;
  #usb;
  #clock;
  #sleepingSince = null;
  #serial;
  #connected;
  #heldAcknowledgement;
  #backlog = Buffer.alloc(0);
  #inbound = Buffer.alloc(512);

  constructor(fd) {
    this.#fd = fd;
  }

  get stalled() {
    return this.#backlog.length >= BACKLOG_LIMIT;
  }

  get #asleep() {
    return this.#sleepingSince !== null;
  }

  // The host starts no frames, and reads and writes nothing, for this long or until the board resets.
  sleep(seconds) {
    const clock = this.#clock;
    this.#sleepingSince = clock.nanos;
    const sinceFrame = clock.nanos % NANOS_PER_FRAME;
    clock.createAlarm(() => this.#signal(SUSPENDED)).schedule(IDLE_NANOS_BEFORE_SUSPEND - sinceFrame);
    const wake = () => {
      this.#sleepingSince = null;
      this.#signal(RESUMED);
    };
    clock.createAlarm(wake).schedule(seconds * 1e9);
  }

  attach({ usbCtrl: usb, clock }) {
    this.#usb = usb;
    this.#clock = clock;
    this.#sleepingSince = null;
    this.#connected = false;
    this.#heldAcknowledgement = null;
    this.#serial = new rp2040js.USBCDC(usb);
    this.#serial.onDeviceConnected = () => (this.#connected = true);
    this.#serial.onSerialData = (bytes) => (this.#backlog = Buffer.concat([this.#backlog, bytes]));

    // A host that has stopped reading leaves the device's transfer unfinished.
    const acknowledge = usb.indicateBufferReady.bind(usb);
    usb.indicateBufferReady = (endpoint, toDevice) => {
      if ((this.stalled || this.#asleep) && !toDevice && endpoint === this.#serial.inEndpoint) {
        this.#heldAcknowledgement = () => acknowledge(endpoint, toDevice);
      } else {
        acknowledge(endpoint, toDevice);
      }
    };

    const read = usb.readUint32.bind(usb);
    usb.readUint32 = (register) => {
      if (register !== FRAME_NUMBER) return read(register);
      this.#setStartOfFrame(false);
      return Math.floor((this.#sleepingSince ?? clock.nanos) / NANOS_PER_FRAME) % 2048;
    };
  }

  exchange() {
    if (this.#asleep) return;
    if (this.#backlog.length) this.#backlog = this.#backlog.subarray(tryWrite(this.#fd, this.#backlog));
    if (this.#heldAcknowledgement && !this.stalled) {
      this.#heldAcknowledgement();
      this.#heldAcknowledgement = null;
    }
    if (!this.#connected) return;
    // MicroPython counts frames after a connection, then flushes what it printed before. rp2040js sends none.
    if (this.#usb.intEnable & START_OF_FRAME_INTERRUPT) this.#setStartOfFrame(true);
    const { size, itemCount } = this.#serial.txFIFO;
    const count = itemCount < size ? tryRead(this.#fd, this.#inbound, size - itemCount) : 0;
    for (let i = 0; i < count; i++) this.#serial.sendSerialByte(this.#inbound[i]);
  }

  // Raises an interrupt, which is handled once: rp2040js would not let the firmware clear SUSPENDED.
  #signal(status) {
    this.#usb.sieStatus |= status;
    this.#usb.sieStatusUpdated();
    this.#usb.sieStatus &= ~status;
  }

  #setStartOfFrame(raised) {
    const others = this.#usb.intRaw & ~START_OF_FRAME_INTERRUPT;
    this.#usb.intRaw = raised ? others | START_OF_FRAME_INTERRUPT : others;
    this.#usb.checkInterrupts();
  }
}
