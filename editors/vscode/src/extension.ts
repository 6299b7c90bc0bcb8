import type * as vscode from 'vscode';
import { registerChat } from './chat';
import { Server } from './server';

export function activate(context: vscode.ExtensionContext): void {
  registerChat(context, new Server());
}
