import * as vscode from 'vscode';
import type { Answer, Asked, Chat, Status } from './protocol';

export type Ask = (
  asked: Asked,
  choices: string[],
  token: vscode.CancellationToken,
) => Promise<Answer | undefined>;

/** The window's server, as the views see it. It outlives each of the server's processes. */
export class Server {
  status: Status | undefined;
  /** Why no server runs. */
  trouble: string | undefined;
  /** Puts a question to the user. Without an answer it is refused. */
  ask: Ask = () => Promise.resolve(undefined);

  readonly onStatus = new vscode.EventEmitter<Status>().event;
  readonly onChat = new vscode.EventEmitter<Chat>().event;
  readonly onChanges = new vscode.EventEmitter<void>().event;
  readonly onTrouble = new vscode.EventEmitter<string | undefined>().event;

  /** Runs one of the server's commands. If it fails, the user has already been told why. */
  async run<T = null>(command: string, argument: object = {}): Promise<T> {
    return vscode.commands.executeCommand<T>(command, argument);
  }
}
