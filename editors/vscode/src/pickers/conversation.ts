// Commands that act on the conversation: stop, retry, undo, rewind, compact and background jobs.
import * as vscode from 'vscode';
import type { UndoParams } from '../protocol';
import type { Server } from '../server';
import { activeFileEditor, escapeIcons, registerCommands, runCommand } from '../utils';

const REWIND_TITLE = 'Rewind to before a prompt';
const REWIND_SCOPES = [
  { label: 'Files and conversation', files: true, conversation: true },
  { label: 'Files only', files: true, conversation: false },
  { label: 'Conversation only', files: false, conversation: true },
];

export function registerConversationCommands(
  context: vscode.ExtensionContext,
  server: Server,
): void {
  // Undo and redo name no session, so that they reach a more recent inline edit too.
  const currentSession = () => ({ session: server.status?.session });
  registerCommands(context, {
    stop: () => server.cancel(),
    stopChat: () => server.status?.session && server.cancel(server.status.session),
    retry: () => server.run('keel.retry', currentSession()),
    undo: () => undo(server, {}),
    redo: () => server.run('keel.redo'),
    rewind: (position?: unknown) => rewind(server, position),
    compact: () => server.run('keel.compact', currentSession()),
    showTranscript: () => server.run('keel.showTranscript'),
    showContext: () =>
      server.run('keel.showContext', {
        ...currentSession(),
        uri: activeFileEditor()?.document.uri.toString(),
      }),
    jobs: () => pickJob(server),
  });
}

/** Undoes a prompt, and puts it back in the chat input if it was the chat's. */
async function undo(server: Server, params: UndoParams): Promise<void> {
  const { prompt, images, session } = await server.run('keel.undo', params);
  if (prompt && session === server.status?.session) {
    await runCommand('restoreDraft', { text: prompt, images });
  }
}

async function rewind(server: Server, position: unknown): Promise<void> {
  const session = server.status?.session;
  const to = typeof position === 'number' ? position : await pickPrompt(server, session);
  const options = { title: REWIND_TITLE, placeHolder: 'What to undo' };
  const scope = to !== undefined && (await vscode.window.showQuickPick(REWIND_SCOPES, options));
  if (scope) {
    await undo(server, { session, to, files: scope.files, conversation: scope.conversation });
  }
}

async function pickPrompt(server: Server, session?: string): Promise<number | undefined> {
  const { prompts } = await server.run('keel.prompts', { session });
  const items = prompts.map(({ position, text }) => ({ label: escapeIcons(text), position }));
  const options = { title: REWIND_TITLE, placeHolder: 'Newest first' };
  return (await vscode.window.showQuickPick(items.reverse(), options))?.position;
}

async function pickJob(server: Server): Promise<void> {
  const { jobs } = await server.run('keel.jobs');
  if (jobs.length === 0) {
    void vscode.window.showInformationMessage('There are no background jobs.');
    return;
  }
  const items = jobs.map((job) => ({
    label: `$(${job.running ? 'play' : 'primitive-square'}) ${escapeIcons(job.command)}`,
    description: job.state,
    job,
  }));
  const job = (await vscode.window.showQuickPick(items, { title: 'Background jobs' }))?.job;
  if (!job) {
    return;
  }
  const choice = job.running
    ? await vscode.window.showQuickPick(['Show the log', 'Stop the job'], { title: job.command })
    : 'Show the log';
  if (choice === 'Stop the job') {
    await server.run('keel.stopJob', { id: job.id, session: job.session });
  } else if (choice) {
    await vscode.window.showTextDocument(vscode.Uri.parse(job.log));
  }
}
