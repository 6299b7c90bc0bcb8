// Installs the wheel that the extension carries, into a virtual environment of its own.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { inert, messageOf, ShownError, unlessShown } from '../server';
import { findProgram, isWindows } from './programs';

/** What is installed. Each installation gets a new folder, as other windows may run the last. */
interface Installed {
  wheel: string;
  folder: string;
  previous?: string;
}

const NEEDS = 'It needs uv, or Python 3.11 or later with venv, and a way to the package index.';

export class Installer {
  private readonly storage: string;
  private readonly record: string;
  private installing: Promise<void> | undefined;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.storage = context.globalStorageUri.fsPath;
    this.record = join(this.storage, 'installed.json');
  }

  /** The program that was installed here, if any. It is renewed first if the wheel is another. */
  async upToDate(): Promise<string | undefined> {
    const installed = await this.installed();
    if (installed && installed.wheel !== (await this.wheel()).digest) {
      await unlessShown(this.install());
    }
    const folder = (await this.installed())?.folder;
    return folder && programIn(folder, 'keel');
  }

  /** If it fails, the user has been told why, and an earlier installation still stands. */
  async install(): Promise<void> {
    this.installing ??= this.installWithProgress().finally(() => (this.installing = undefined));
    await this.installing;
  }

  private async installWithProgress(): Promise<void> {
    const title = "Installing Keel's server";
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    const stop = new AbortController();
    try {
      await vscode.window.withProgress(options, (_, token) => {
        token.onCancellationRequested(() => {
          stop.abort();
        });
        return this.installAnew(stop.signal);
      });
    } catch (error) {
      if (!stop.signal.aborted) {
        void this.tell(`Keel's server was not installed: ${messageOf(error)} ${NEEDS}`);
      }
      throw new ShownError(messageOf(error));
    }
  }

  private async installAnew(signal: AbortSignal): Promise<void> {
    const [wheel, old] = await Promise.all([this.wheel(), this.installed()]);
    await mkdir(this.storage, { recursive: true });
    const folder = await mkdtemp(join(this.storage, 'server-'));
    try {
      for (const step of steps(folder, wheel.path)) {
        await this.run(step, signal);
      }
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      throw error;
    }
    const installed: Installed = { wheel: wheel.digest, folder, previous: old?.folder };
    await writeFile(this.record, JSON.stringify(installed));
    if (old?.previous) {
      await rm(old.previous, { recursive: true, force: true });
    }
  }

  /** Away from the workspace, whose uv.toml, .python-version or modules would have a say. */
  private run([program, ...given]: Step, signal: AbortSignal): Promise<void> {
    this.log.info([program, ...given].join(' '));
    return new Promise((resolve, reject) => {
      execFile(program, given, { cwd: this.storage, signal }, (error, output, errors) => {
        this.log.info(output + errors);
        if (error) {
          const lastLine = (errors.trim() || output.trim() || error.message).split('\n').at(-1);
          reject(new Error(lastLine?.trim().replace(/\.?$/, '.')));
        } else {
          resolve();
        }
      });
    });
  }

  private async installed(): Promise<Installed | undefined> {
    if (!existsSync(this.record)) {
      return undefined;
    }
    const installed = JSON.parse(await readFile(this.record, 'utf8')) as Installed;
    return existsSync(programIn(installed.folder, 'keel')) ? installed : undefined;
  }

  private async wheel(): Promise<{ path: string; digest: string }> {
    const folder = this.context.asAbsolutePath('dist');
    const name = (await readdir(folder)).find((each) => each.endsWith('.whl'));
    if (!name) {
      throw new Error('this copy of the extension carries no wheel.');
    }
    const path = join(folder, name);
    return {
      path,
      digest: createHash('sha256')
        .update(await readFile(path))
        .digest('hex'),
    };
  }

  private async tell(message: string): Promise<void> {
    if (await vscode.window.showErrorMessage(inert(message), 'Show Log')) {
      this.log.show();
    }
  }
}

type Step = [program: string, ...given: string[]];

function steps(folder: string, wheel: string): Step[] {
  const inner = programIn(folder, 'python');
  const uv = findProgram('uv');
  if (uv) {
    return [
      [uv, 'venv', '--no-project', '--python', '>=3.11', folder],
      [uv, 'pip', 'install', '--python', inner, wheel],
    ];
  }
  const python = findProgram(isWindows ? 'py' : 'python3');
  if (!python) {
    throw new Error('neither uv nor Python was found.');
  }
  return [
    [python, '-I', '-m', 'venv', folder],
    [inner, '-I', '-m', 'pip', 'install', '--disable-pip-version-check', wheel],
  ];
}

function programIn(environment: string, name: string): string {
  return isWindows ? join(environment, 'Scripts', `${name}.exe`) : join(environment, 'bin', name);
}
