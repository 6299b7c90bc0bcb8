import * as vscode from 'vscode';
import {
  ExecuteCommandRequest,
  type LanguageClient,
  LSPErrorCodes,
  ResponseError,
  TextDocumentContentRequest,
} from 'vscode-languageclient/node';
import type {
  CancelResult,
  ChatUpdate,
  Commands,
  Draft,
  QuestionAnswer,
  QuestionDetails,
  Status,
} from './protocol';

export type QuestionHandler = (
  info: QuestionDetails,
  token: vscode.CancellationToken,
) => Promise<QuestionAnswer | undefined>;

/** A command's argument may be left out if none of its fields is required. */
type CommandArguments<Params> =
  Record<string, never> extends Params ? [params?: Params] : [params: Params];

/** The rest of the extension talks to the server through this object, which survives restarts. */
export class Server {
  status: Status | undefined;
  /** Why the server is not running, if it could not start. */
  startupError: string | undefined;
  /** The title of the button that runs `keel.ui.fixStartupError`. */
  fixTitle: string | undefined;
  /** Shows a question to the user. The server treats no answer as a rejection. */
  ask: QuestionHandler = () => Promise.resolve(undefined);

  private readonly statusEmitter = new vscode.EventEmitter<Status>();
  private readonly chatEmitter = new vscode.EventEmitter<ChatUpdate>();
  private readonly draftsEmitter = new vscode.EventEmitter<Draft[]>();
  private readonly changesEmitter = new vscode.EventEmitter<void>();
  private readonly startupErrorEmitter = new vscode.EventEmitter<string | undefined>();
  readonly onStatus = this.statusEmitter.event;
  readonly onChat = this.chatEmitter.event;
  /** Fires with the queued prompts of a turn that was stopped. */
  readonly onDrafts = this.draftsEmitter.event;
  readonly onChanges = this.changesEmitter.event;
  readonly onStartupError = this.startupErrorEmitter.event;

  private client: Promise<LanguageClient | undefined> = Promise.resolve(undefined);

  /** True if the current session or an inline edit is running. */
  get isBusy(): boolean {
    return this.status !== undefined && (this.status.state !== 'idle' || !!this.status.others);
  }

  /** Runs a server command. On failure it shows the error and throws a `ReportedError`. */
  run<Name extends keyof Commands>(
    command: Name,
    ...[params]: CommandArguments<Commands[Name]['params']>
  ): Promise<Commands[Name]['result']> {
    return this.runUnchecked(command, params);
  }

  /** Like `run`, for a command that the server itself put in a code action or a lens. */
  async runUnchecked<Result>(command: string, argument: object = {}): Promise<Result> {
    try {
      const client = await this.client;
      if (!client) {
        throw new Error(this.startupError);
      }
      const params = { command, arguments: [argument] };
      return await client.sendRequest<Result>(ExecuteCommandRequest.method, params);
    } catch (error) {
      const isReportedByServer =
        error instanceof ResponseError && error.code === LSPErrorCodes.RequestFailed;
      if (!isReportedByServer) {
        void vscode.window.showErrorMessage(escapeLinks(`Keel: ${errorMessage(error)}`));
      }
      throw new ReportedError(errorMessage(error));
    }
  }

  /** Stops a session. By default that is the current one, or if it is idle, the inline edits. */
  async cancel(session?: string): Promise<void> {
    const { drafts } = await this.run('keel.cancel', { session });
    this.draftsEmitter.fire(drafts);
  }

  /** Returns the text of a `keel:` document, or `undefined` if the server is not running. */
  async readDocument(uri: string): Promise<string | undefined> {
    const client = await this.client;
    return (await client?.sendRequest(TextDocumentContentRequest.type, { uri }))?.text;
  }

  /** Sets the client that commands are sent to. They wait while it is starting. */
  setClient(client: Promise<LanguageClient | undefined>): void {
    this.client = client;
  }

  /**
   * Forwards a client's notifications to this object's events. Call it before the client starts.
   */
  forwardNotifications(client: LanguageClient): void {
    client.onNotification('keel/chat', (chat: ChatUpdate) => {
      this.chatEmitter.fire(chat);
    });
    client.onNotification('keel/drafts', ({ drafts }: CancelResult) => {
      this.draftsEmitter.fire(drafts);
    });
    client.onNotification('keel/changes', () => {
      this.changesEmitter.fire();
    });
    client.onNotification('keel/status', (status: Status) => {
      this.status = status;
      this.statusEmitter.fire(status);
    });
  }

  setStartupError(startupError: string | undefined, fixTitle?: string): void {
    this.startupError = startupError;
    this.fixTitle = fixTitle;
    this.status = startupError ? undefined : this.status;
    this.startupErrorEmitter.fire(startupError);
  }
}

/** An error that the user has already been shown. */
export class ReportedError extends Error {}

/** Makes text safe for a notification, where `[label](command:name)` would become a live link. */
export function escapeLinks(text: string): string {
  return text.replaceAll('](', '] (');
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Awaits `work` and swallows a `ReportedError`, so that VS Code does not show it a second time. */
export async function ignoreReportedError<T>(work: PromiseLike<T> | T): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof ReportedError) {
      return undefined;
    }
    throw error;
  }
}
