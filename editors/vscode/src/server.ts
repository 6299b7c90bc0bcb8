import * as vscode from 'vscode';
import {
  ExecuteCommandRequest,
  type LanguageClient,
  LSPErrorCodes,
  ResponseError,
  TextDocumentContentRequest,
} from 'vscode-languageclient/node';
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
  /** The title of what `keel.ui.fixTrouble` does about it. */
  remedy: string | undefined;
  /** Puts a question to the user. Without an answer it is refused. */
  ask: Ask = () => Promise.resolve(undefined);

  private readonly statuses = new vscode.EventEmitter<Status>();
  private readonly chats = new vscode.EventEmitter<Chat>();
  private readonly changes = new vscode.EventEmitter<void>();
  private readonly troubles = new vscode.EventEmitter<string | undefined>();
  readonly onStatus = this.statuses.event;
  readonly onChat = this.chats.event;
  readonly onChanges = this.changes.event;
  readonly onTrouble = this.troubles.event;

  private client: Promise<LanguageClient | undefined> = Promise.resolve(undefined);

  /** Whether the current session or an action is at work. */
  get isBusy(): boolean {
    return this.status !== undefined && (this.status.state !== 'idle' || !!this.status.others);
  }

  /** Runs one of the server's commands. If it fails, the user has already been told why. */
  async run<T = null>(command: string, argument: object = {}): Promise<T> {
    try {
      const client = await this.client;
      if (!client) {
        throw new Error(this.trouble);
      }
      const params = { command, arguments: [argument] };
      return (await client.sendRequest(ExecuteCommandRequest.type, params)) as T;
    } catch (error) {
      const isShown = error instanceof ResponseError && error.code === LSPErrorCodes.RequestFailed;
      if (!isShown) {
        void vscode.window.showErrorMessage(inert(`Keel: ${messageOf(error)}`));
      }
      throw new ShownError(messageOf(error));
    }
  }

  /** The text of one of the server's documents, if a server runs. */
  async read(uri: string): Promise<string | undefined> {
    const client = await this.client;
    return (await client?.sendRequest(TextDocumentContentRequest.type, { uri }))?.text;
  }

  /** Commands wait for this client from now on. */
  expect(client: Promise<LanguageClient | undefined>): void {
    this.client = client;
  }

  /** Passes on the notifications of a client that is about to start. */
  follow(client: LanguageClient): void {
    client.onNotification('keel/chat', (chat: Chat) => {
      this.chats.fire(chat);
    });
    client.onNotification('keel/changes', () => {
      this.changes.fire();
    });
    client.onNotification('keel/status', (status: Status) => {
      this.status = status;
      this.statuses.fire(status);
    });
  }

  setTrouble(trouble: string | undefined, remedy?: string): void {
    this.trouble = trouble;
    this.remedy = remedy;
    this.status = trouble ? undefined : this.status;
    this.troubles.fire(trouble);
  }
}

/** A failure that needs no second message. */
export class ShownError extends Error {}

/** For a notification. VS Code would turn `[label](command:name)` into a link that runs. */
export function inert(text: string): string {
  return text.replaceAll('](', '] (');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export async function unlessShown<T>(work: PromiseLike<T> | T): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof ShownError) {
      return undefined;
    }
    throw error;
  }
}
