// Builds the VSIX, with the server's wheel and the settings schema: npm run package [-- OUTFILE]
import { createVSIX } from '@vscode/vsce';
import { build } from 'esbuild';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

const extension = resolve(import.meta.dirname, '..');
const repository = resolve(extension, '../..');
const python = join(
  repository,
  '.venv',
  process.platform === 'win32' ? 'Scripts' : 'bin',
  'python',
);
const vsix = resolve(process.argv[2] ?? join(extension, 'dist/keel.vsix'));

// Staging in a temporary folder ships only these files, and lets several builds run at once.
const stage = mkdtempSync(join(tmpdir(), 'keel-vsix-'));
const dist = join(stage, 'dist');
try {
  const bundle = (entry, output, options) =>
    build({
      entryPoints: [join(extension, entry)],
      outfile: join(dist, output),
      bundle: true,
      minify: true,
      ...options,
    });
  await bundle('src/extension.ts', 'extension.js', { platform: 'node', external: ['vscode'] });
  await bundle('src/webview/main.ts', 'webview.js', { platform: 'browser' });
  for (const name of ['package.json', 'README.md', 'media']) {
    cpSync(join(extension, name), join(stage, name), { recursive: true });
  }
  cpSync(join(repository, 'keel.schema.json'), join(dist, 'keel.schema.json'));
  execFileSync(python, ['-m', 'hatchling', 'build', '-t', 'wheel', '-d', dist], {
    cwd: repository,
  });
  writeFileSync(join(stage, '.vscodeignore'), '');
  mkdirSync(dirname(vsix), { recursive: true });
  await createVSIX({
    cwd: stage,
    packagePath: vsix,
    dependencies: false,
    allowMissingRepository: true,
    skipLicense: true,
  });
} finally {
  rmSync(stage, { recursive: true });
}
