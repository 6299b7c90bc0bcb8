// The language client for one process of the server, with Keel's additions to the protocol.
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
} from 'vscode-languageclient/node';
import { runCommand } from './commands';
import { applyEdit, type GuardedEdit } from './editor/edits';
import { errorsIn } from './editor/errors';
import { lookUp, lookups } from './editor/lookup';
import { save } from './editor/saving';
import type { Asked } from './protocol';
import { type Server, unlessShown } from './server';

export interface Launch {
  program: string;
  keys: Record<string, string>;
  settings: unknown;
  session: string | undefined;
  log: vscode.LogOutputChannel;
  onCrash: () => void;
}

export class Client extends LanguageClient {
  private readonly ended = new vscode.CancellationTokenSource();

  constructor(server: Server, launch: Launch) {
    // Not the workspace, where a relative entry of PATH or PYTHONPATH would find the project's code.
    const options = { cwd: homedir(), env: { ...process.env, ...launch.keys } };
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
            this.ended.cancel();
            setImmediate(launch.onCrash); // Once the library has cleaned up.
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
        middleware: {
          provideHover: (document, at, token, next) =>
            lookups.hovers ? undefined : next(document, at, token),
          executeCommand: (command, [argument]: (object | undefined)[]) =>
            command === 'keel.action'
              ? runCommand('action', argument)
              : unlessShown(server.run(command, argument)),
        },
      },
    );
    server.follow(this);
    this.onRequest(ApplyWorkspaceEditRequest.method, (edit: GuardedEdit) => applyEdit(edit));
    this.onRequest('keel/save', ({ uri }: { uri: string }) => save(vscode.Uri.parse(uri)));
    this.onRequest('keel/errors', errorsIn);
    this.onRequest('keel/lookup', lookUp);
    this.onRequest(ShowMessageRequest.type, (params, token) => this.ask(server, params, token));
  }

  override stop(timeout?: number): Promise<void> {
    this.ended.cancel();
    return super.stop(timeout);
  }

  /** The library would raise its own notifications beside the supervisor's, which say more. */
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
    // Keel's status bar item shows the progress.
    capabilities.window = { ...capabilities.window, workDoneProgress: false };
  }

  /** A question is withdrawn by the server, or by its end. */
  private async ask(
    server: Server,
    params: ShowMessageRequestParams,
    cancelled: vscode.CancellationToken,
  ) {
    const { keel: asked, actions = [] } = params as ShowMessageRequestParams & { keel: Asked };
    const withdrawn = new vscode.CancellationTokenSource();
    const listeners = [cancelled, this.ended.token].map((token) =>
      token.onCancellationRequested(() => {
        withdrawn.cancel();
      }),
    );
    try {
      const choices = actions.map((action) => action.title);
      const answer = await server.ask(asked, choices, withdrawn.token);
      return answer ? { ...answer } : null;
    } finally {
      vscode.Disposable.from(withdrawn, ...listeners).dispose();
    }
  }
}
