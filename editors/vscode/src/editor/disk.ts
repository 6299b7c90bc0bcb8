// Writes files so that a failure never leaves half of one.
import * as fs from 'node:fs/promises';
import { dirname } from 'node:path';

export async function createFile(path: string, text: string): Promise<void> {
  await fs.mkdir(dirname(path), { recursive: true });
  await fs.writeFile(path, '', { flag: 'wx' });
  try {
    await replaceFile(path, text);
  } catch (error) {
    await fs.rm(path);
    throw error;
  }
}

/**
 * Writes in place, as VS Code's own save does. A new file renamed over the old one would lose its
 * group, links and access control list, which Node cannot copy.
 */
export async function replaceFile(path: string, data: string | Uint8Array): Promise<void> {
  const before = await fs.readFile(path);
  const { mode } = await fs.stat(path);
  try {
    await overwrite(path, Buffer.from(data));
  } catch (error) {
    await overwrite(path, before).catch(() => undefined);
    throw error;
  }
  if ((await fs.stat(path)).mode !== mode) {
    await fs.chmod(path, mode); // A write clears the setuid and setgid bits.
  }
}

/** Truncates last, so that the file is never empty and a full disk can still take the old text. */
async function overwrite(path: string, data: Uint8Array): Promise<void> {
  await fs.writeFile(path, data, { flag: 'r+', flush: true });
  await fs.truncate(path, data.length);
}
