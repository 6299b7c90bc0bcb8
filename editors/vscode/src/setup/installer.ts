// Installs the server wheel that is bundled with the extension into a private virtual environment.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { errorMessage, escapeLinks, ignoreReportedError, ReportedError } from '../server';
import { findExecutable, isWindows } from './executables';

/**
 * The contents of installed.json. Each installation gets a new folder, because other windows may
 * still be running the previous one.
 */
interface Installation {
  /** The hash of the installed wheel. */
  wheel: string;
  folder: string;
  previous?: string;
}

const REQUIREMENTS =
  'It needs uv, or Python 3.11 or later with venv, and access to the package index.';

export class Installer {
  private readonly storage: string;
  private readonly recordPath: string;
  private installing: Promise<void> | undefined;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.storage = context.globalStorageUri.fsPath;
    this.recordPath = join(this.storage, 'installed.json');
  }

  /** Returns the installed server, if any. Reinstalls first if the bundled wheel has changed. */
  async upToDateExecutable(): Promise<string | undefined> {
    const installation = await this.readInstallation();
    if (installation && installation.wheel !== (await this.bundledWheel()).hash) {
      await ignoreReportedError(this.install());
    }
    const folder = (await this.readInstallation())?.folder;
    return folder && venvExecutable(folder, 'keel');
  }

  /**
   * Installs the server. On failure it shows the error and leaves any earlier installation intact.
   */
  async install(): Promise<void> {
    this.installing ??= this.installWithProgress().finally(() => (this.installing = undefined));
    await this.installing;
  }

  private async installWithProgress(): Promise<void> {
    const title = "Installing Keel's server";
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    const abortController = new AbortController();
    try {
      await vscode.window.withProgress(options, (_, token) => {
        token.onCancellationRequested(() => {
          abortController.abort();
        });
        return this.installInNewFolder(abortController.signal);
      });
    } catch (error) {
      if (!abortController.signal.aborted) {
        void this.showError(
          `Keel's server was not installed: ${errorMessage(error)} ${REQUIREMENTS}`,
        );
      }
      throw new ReportedError(errorMessage(error));
    }
  }

  private async installInNewFolder(signal: AbortSignal): Promise<void> {
    const [wheel, old] = await Promise.all([this.bundledWheel(), this.readInstallation()]);
    await mkdir(this.storage, { recursive: true });
    const folder = await mkdtemp(join(this.storage, 'server-'));
    try {
      for (const step of installSteps(folder, wheel.path)) {
        await this.run(step, signal);
      }
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      throw error;
    }
    const installation: Installation = { wheel: wheel.hash, folder, previous: old?.folder };
    await writeFile(this.recordPath, JSON.stringify(installation));
    if (old?.previous) {
      await rm(old.previous, { recursive: true, force: true });
    }
  }

  /**
   * Runs outside the workspace, whose uv.toml, .python-version or modules could affect the result.
   */
  private run([program, ...args]: Step, signal: AbortSignal): Promise<void> {
    this.log.info([program, ...args].join(' '));
    return new Promise((resolve, reject) => {
      execFile(program, args, { cwd: this.storage, signal }, (error, stdout, stderr) => {
        this.log.info(stdout + stderr);
        if (error) {
          const lastLine = (stderr.trim() || stdout.trim() || error.message).split('\n').at(-1);
          reject(new Error(lastLine?.trim().replace(/\.?$/, '.')));
        } else {
          resolve();
        }
      });
    });
  }

  private async readInstallation(): Promise<Installation | undefined> {
    if (!existsSync(this.recordPath)) {
      return undefined;
    }
    const installation = JSON.parse(await readFile(this.recordPath, 'utf8')) as Installation;
    return existsSync(venvExecutable(installation.folder, 'keel')) ? installation : undefined;
  }

  private async bundledWheel(): Promise<{ path: string; hash: string }> {
    const folder = this.context.asAbsolutePath('dist');
    const name = (await readdir(folder)).find((file) => file.endsWith('.whl'));
    if (!name) {
      throw new Error('this build of the extension does not include the server.');
    }
    const path = join(folder, name);
    return {
      path,
      hash: createHash('sha256')
        .update(await readFile(path))
        .digest('hex'),
    };
  }

  private async showError(message: string): Promise<void> {
    if (await vscode.window.showErrorMessage(escapeLinks(message), 'Show Log')) {
      this.log.show();
    }
  }
}

type Step = [program: string, ...args: string[]];

function installSteps(folder: string, wheel: string): Step[] {
  const venvPython = venvExecutable(folder, 'python');
  const uv = findExecutable('uv');
  if (uv) {
    return [
      [uv, 'venv', '--no-project', '--python', '>=3.11', folder],
      [uv, 'pip', 'install', '--python', venvPython, wheel],
    ];
  }
  const python = findExecutable(isWindows ? 'py' : 'python3');
  if (!python) {
    throw new Error('neither uv nor Python was found.');
  }
  return [
    [python, '-I', '-m', 'venv', folder],
    [venvPython, '-I', '-m', 'pip', 'install', '--disable-pip-version-check', wheel],
  ];
}

function venvExecutable(venv: string, name: string): string {
  return isWindows ? join(venv, 'Scripts', `${name}.exe`) : join(venv, 'bin', name);
}
