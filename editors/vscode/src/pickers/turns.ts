// The commands that act on the conversation: stop, undo, rewind, compact, and its jobs.
import * as vscode from 'vscode';
import { fileEditor, literal, registerCommands, runCommand } from '../commands';
import type { Reversal } from '../protocol';
import type { Server } from '../server';

interface Job {
  id: string;
  session: string;
  command: string;
  running: boolean;
  state: string;
  log: string;
}

const REWIND_TITLE = 'Rewind to before a prompt';
const REWINDS = [
  { label: 'Files and conversation', files: true, conversation: true },
  { label: 'Files only', files: true, conversation: false },
  { label: 'Conversation only', files: false, conversation: true },
];

export function registerTurns(context: vscode.ExtensionContext, server: Server): void {
  // Named, or the server would take the session of a later inline edit.
  const current = () => ({ session: server.status?.session });
  registerCommands(context, {
    stop: () => server.run('keel.cancel'),
    undo: () => undo(server, current()),
    redo: () => server.run('keel.redo', current()),
    rewind: (position?: unknown) => rewind(server, position),
    compact: () => server.run('keel.compact', current()),
    showTranscript: () => server.run('keel.showTranscript'),
    showContext: () =>
      server.run('keel.showContext', { ...current(), uri: fileEditor()?.document.uri.toString() }),
    jobs: () => pickJob(server),
  });
}

async function undo(server: Server, what: object): Promise<void> {
  const { prompt } = await server.run<Reversal>('keel.undo', what);
  if (prompt) {
    await runCommand('setDraft', prompt);
  }
}

async function rewind(server: Server, position: unknown): Promise<void> {
  const session = server.status?.session;
  const to = typeof position === 'number' ? position : await pickPrompt(server, session);
  const options = { title: REWIND_TITLE, placeHolder: 'What to take back' };
  const what = to !== undefined && (await vscode.window.showQuickPick(REWINDS, options));
  if (what) {
    await undo(server, { session, to, files: what.files, conversation: what.conversation });
  }
}

async function pickPrompt(server: Server, session?: string): Promise<number | undefined> {
  const { prompts } = await server.run<{ prompts: { position: number; text: string }[] }>(
    'keel.prompts',
    { session },
  );
  const rows = prompts.map(({ position, text }) => ({ label: literal(text), position }));
  const options = { title: REWIND_TITLE, placeHolder: 'The newest is first' };
  return (await vscode.window.showQuickPick(rows.reverse(), options))?.position;
}

async function pickJob(server: Server): Promise<void> {
  const { jobs } = await server.run<{ jobs: Job[] }>('keel.jobs');
  if (jobs.length === 0) {
    void vscode.window.showInformationMessage('Keel has started no background jobs.');
    return;
  }
  const rows = jobs.map((job) => ({
    label: `$(${job.running ? 'play' : 'primitive-square'}) ${literal(job.command)}`,
    description: job.state,
    job,
  }));
  const job = (await vscode.window.showQuickPick(rows, { title: 'Background jobs' }))?.job;
  if (!job) {
    return;
  }
  const step = job.running
    ? await vscode.window.showQuickPick(['Show the log', 'Stop the job'], { title: job.command })
    : 'Show the log';
  if (step === 'Stop the job') {
    await server.run('keel.stopJob', { id: job.id, session: job.session });
  } else if (step) {
    await vscode.window.showTextDocument(vscode.Uri.parse(job.log));
  }
}
