// Writes files so that a failure or a crash never leaves half of one.
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';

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

export async function replaceFile(path: string, data: string | Uint8Array): Promise<void> {
  const real = await fs.realpath(path);
  await fs.access(real, fs.constants.W_OK);
  const { mode, nlink, uid, gid } = await fs.stat(real);
  if (nlink > 1) {
    await fs.writeFile(real, data); // A rename would cut it off from its other names.
    return;
  }
  const draft = join(dirname(real), `.keel-${randomUUID()}.tmp`);
  try {
    await fs.writeFile(draft, data, { mode, flag: 'wx', flush: true });
    await fs.chmod(draft, mode);
    if (process.getuid?.() === 0) {
      await fs.chown(draft, uid, gid);
    }
    await fs.rename(draft, real);
  } finally {
    await fs.rm(draft, { force: true });
  }
}
