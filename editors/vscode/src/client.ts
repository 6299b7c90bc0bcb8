// The language client for one server process, with Keel's extensions to the protocol.
import { homedir } from 'node:os';
import * as vscode from 'vscode';
import {
  ApplyWorkspaceEditRequest,
  CloseAction,
  ErrorAction,
  type InitializeParams,
  LanguageClient,
  ShowMessageRequest,
  type ShowMessageRequestParams,
  type TextDocumentIdentifier,
} from 'vscode-languageclient/node';
import { getErrors } from './editor/diagnostics';
import { applyEdit, type CheckedEdit } from './editor/edits';
import { lookUp, lookupState } from './editor/lookup';
import { save } from './editor/save';
import type { QuestionDetails } from './protocol';
import { ignoreReportedError, type Server } from './server';
import { runCommand } from './utils';

export interface LaunchOptions {
  program: string;
  /** API keys, by environment variable name. */
  keys: Record<string, string>;
  settings: unknown;
  /** The session to resume. */
  session: string | undefined;
  log: vscode.LogOutputChannel;
  onCrash: () => void;
}

export class KeelClient extends LanguageClient {
  private readonly stopped = new vscode.CancellationTokenSource();

  constructor(server: Server, launch: LaunchOptions) {
    // With this list, the server advises `connect` for a rejected key instead of naming its variable.
    const env = {
      ...process.env,
      ...launch.keys,
      KEEL_EDITOR_KEYS: Object.keys(launch.keys).join(','),
    };
    // Start outside the workspace, where a relative PATH or PYTHONPATH entry would run project
    // code.
    const options = { cwd: homedir(), env };
    super(
      'keel',
      'Keel',
      { command: launch.program, args: ['lsp'], options },
      {
        documentSelector: [{ scheme: 'file' }, { scheme: 'keel' }],
        initializationOptions: { settings: launch.settings, session: launch.session },
        outputChannel: launch.log,
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            this.stopped.cancel();
            setImmediate(launch.onCrash); // Let the library finish its cleanup first.
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
        middleware: {
          provideHover: (document, position, token, next) =>
            lookupState.activeHovers ? undefined : next(document, position, token),
          executeCommand: (command, [argument]: (object | undefined)[]) =>
            command === 'keel.action'
              ? runCommand('action', argument)
              : ignoreReportedError(server.runUnchecked(command, argument)),
        },
      },
    );
    server.forwardNotifications(this);
    this.onRequest(ApplyWorkspaceEditRequest.method, (edit: CheckedEdit) => applyEdit(edit));
    this.onRequest('keel/save', ({ uri }: TextDocumentIdentifier) => save(vscode.Uri.parse(uri)));
    // The explorer creates files without a save, which a running command would be credited with.
    const creations = vscode.workspace.onDidCreateFiles(({ files }) => {
      for (const uri of this.isRunning() ? files : []) {
        void this.sendNotification('keel/didWrite', { uri: uri.toString() });
      }
    });
    this.stopped.token.onCancellationRequested(() => {
      creations.dispose();
    });
    this.onRequest('keel/errors', getErrors);
    this.onRequest('keel/lookup', lookUp);
    this.onRequest(ShowMessageRequest.type, (params, token) => this.askUser(server, params, token));
  }

  override stop(timeout?: number): Promise<void> {
    this.stopped.cancel();
    return super.stop(timeout);
  }

  /** Suppresses the library's own error popups, which would duplicate the supervisor's. */
  override error(message: string, data?: unknown, notify?: boolean | 'force'): void {
    super.error(message, data, notify === 'force' ? false : notify);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    const { capabilities } = params;
    capabilities.experimental = {
      keel: {
        save: true,
        input: true,
        questions: true,
        code: true,
        chat: true,
        connect: 'Keel: Connect a Model',
      },
    };
    // Keel's status bar item already shows progress.
    capabilities.window = { ...capabilities.window, workDoneProgress: false };
  }

  /** Shows a question until it is answered, the server cancels it, or the server stops. */
  private async askUser(
    server: Server,
    params: ShowMessageRequestParams,
    cancelled: vscode.CancellationToken,
  ) {
    const { keel: info } = params as ShowMessageRequestParams & {
      keel: QuestionDetails;
    };
    const withdrawn = new vscode.CancellationTokenSource();
    const listeners = [cancelled, this.stopped.token].map((token) =>
      token.onCancellationRequested(() => {
        withdrawn.cancel();
      }),
    );
    try {
      const answer = await server.ask(info, withdrawn.token);
      return answer ? { ...answer } : null;
    } finally {
      vscode.Disposable.from(withdrawn, ...listeners).dispose();
    }
  }
}
