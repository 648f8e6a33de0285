// Reads and writes on non-blocking file descriptors. Both return the number of bytes moved.
import fs from 'node:fs';

export const END_OF_FILE = -1;

function unlessBlocked(transfer) {
  try {
    return transfer();
  } catch (error) {
    if (error.code === 'EAGAIN') return 0;
    throw error;
  }
}

export const tryRead = (fd, buffer, limit) => unlessBlocked(() => fs.readSync(fd, buffer, 0, limit) || END_OF_FILE);
export const tryWrite = (fd, buffer) => unlessBlocked(() => fs.writeSync(fd, buffer));
