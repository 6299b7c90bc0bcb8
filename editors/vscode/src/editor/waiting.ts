import type * as vscode from 'vscode';

/** Waits for an event after which `holds` is true, and says whether that came in time. */
export function until<T>(
  event: vscode.Event<T>,
  holds: (value?: T) => boolean,
  milliseconds: number,
): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (inTime: boolean) => {
      clearTimeout(timer);
      listener.dispose();
      resolve(inTime);
    };
    const timer = setTimeout(finish, Math.max(milliseconds, 0), false);
    const listener = event((value) => {
      if (holds(value)) {
        finish(true);
      }
    });
    if (holds()) {
      finish(true);
    }
  });
}
