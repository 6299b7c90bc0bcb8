import { ask } from './host';

/** Up and Down go through earlier prompts, from an empty input or from one that they filled. */
export class History {
  private prompts: string[] = [];
  private at = -1;

  constructor(
    private readonly input: HTMLTextAreaElement,
    private readonly put: (text: string) => void,
  ) {}

  /** Answers whether the key was taken. In several lines, the cursor first goes to the edge. */
  handle({ key, shiftKey }: KeyboardEvent): boolean {
    const { value, selectionStart: cursor } = this.input;
    if (value !== this.prompts[this.at]) this.at = -1;
    if (shiftKey || (value && this.at < 0)) return false;
    if (key === 'ArrowUp' && !value.slice(0, cursor).includes('\n')) void this.back();
    else if (key === 'ArrowDown' && value && !value.includes('\n', cursor)) this.go(this.at - 1);
    else return false;
    return true;
  }

  private async back(): Promise<void> {
    const { value } = this.input;
    if (this.at < 0) this.prompts = (await ask('history'))?.result ?? [];
    if (this.input.value === value) this.go(Math.min(this.at + 1, this.prompts.length - 1));
  }

  private go(to: number): void {
    this.at = to;
    this.put(this.prompts[to] ?? '');
  }
}
