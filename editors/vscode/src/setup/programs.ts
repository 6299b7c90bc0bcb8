// Finds programs so that the open project cannot supply one.
import { accessSync, constants, existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, relative, sep } from 'node:path';
import * as vscode from 'vscode';

export const isWindows = process.platform === 'win32';

/** Takes an absolute path, one from `~/`, or a bare name to look for on the PATH. */
export function findProgram(name: string): string | undefined {
  const path = name.replace(/^~(?=[/\\])/, homedir);
  if (isAbsolute(path)) {
    return isProgram(path) ? path : undefined;
  }
  if (basename(name) !== name) {
    return undefined;
  }
  // Where uv and pipx put theirs. An editor that was not started from a shell often lacks it.
  const folders = [...(process.env.PATH ?? '').split(delimiter), join(homedir(), '.local', 'bin')];
  return folders
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, isWindows ? `${name}.exe` : name))
    .find((each) => isProgram(each) && !isInWorkspace(each));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** By its name or through a link, as with a project's activated virtual environment. */
function isInWorkspace(program: string): boolean {
  const names = [program, realpathSync(dirname(program)), realpathSync(program)];
  return (vscode.workspace.workspaceFolders ?? [])
    .map((folder) => folder.uri.fsPath)
    .filter((folder) => existsSync(folder) && !contains(folder, homedir()))
    .flatMap((folder) => [folder, realpathSync(folder)])
    .some((folder) => names.some((name) => contains(folder, name)));
}

function contains(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return !isAbsolute(way) && way.split(sep)[0] !== '..';
}
