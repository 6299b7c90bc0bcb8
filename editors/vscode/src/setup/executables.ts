// Finds executables while ignoring any that the open project could have planted.
import { accessSync, constants, existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, relative, sep } from 'node:path';
import * as vscode from 'vscode';

export const isWindows = process.platform === 'win32';

/** Resolves an absolute path, a path that starts with `~/`, or a bare name on the PATH. */
export function findExecutable(name: string): string | undefined {
  const path = name.replace(/^~(?=[/\\])/, homedir);
  if (isAbsolute(path)) {
    return isExecutable(path) ? path : undefined;
  }
  if (basename(name) !== name) {
    return undefined;
  }
  // uv and pipx install into ~/.local/bin, which is often missing from a desktop app's PATH.
  const folders = [...(process.env.PATH ?? '').split(delimiter), join(homedir(), '.local', 'bin')];
  return folders
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, isWindows ? `${name}.exe` : name))
    .find((candidate) => isExecutable(candidate) && !isInWorkspace(candidate));
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Also follows symlinks, such as those in a project's activated virtual environment. */
function isInWorkspace(executable: string): boolean {
  const paths = [executable, realpathSync(dirname(executable)), realpathSync(executable)];
  return (vscode.workspace.workspaceFolders ?? [])
    .map((folder) => folder.uri.fsPath)
    .filter((folder) => existsSync(folder) && !contains(folder, homedir()))
    .flatMap((folder) => [folder, realpathSync(folder)])
    .some((folder) => paths.some((path) => contains(folder, path)));
}

function contains(folder: string, path: string): boolean {
  const relativePath = relative(folder, path);
  return !isAbsolute(relativePath) && relativePath.split(sep)[0] !== '..';
}
