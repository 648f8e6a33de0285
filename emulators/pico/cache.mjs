// What build.sh left in the cache: the emulator library and the two images.
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';

const cache = process.env.SWINGGATE_EMULATORS; // runtimes.py always sets it.

export const rp2040js = createRequire(path.join(cache, 'package.json'))('rp2040js');
export const bootRom = fs.readFileSync(path.join(cache, 'bootrom.bin'));
export const firmware = fs.readFileSync(path.join(cache, 'pico.bin'));
