// This module shows a run's progress while a command is attached to it.
import { clockLines, narration } from '../run/progress-screens.js';
import type { RunStatus } from '../run/run-request.js';

const FRAME_MS = 100;

/** A run's progress on stderr: a line for each step and, on a terminal, clocks that tick below them. */
export class LiveView {
  private readonly said = new Set<string>();
  private readonly frames =
    process.stderr.isTTY && process.env.TERM !== 'dumb' ? setInterval(() => this.draw(), FRAME_MS) : undefined;
  private status: RunStatus | undefined;
  private drawnLines = 0;
  private isHidden = false;

  update(status: RunStatus): void {
    this.status = status;
    for (const line of narration(status)) this.say(line);
  }

  /** Says it once. */
  say(line: string): void {
    if (this.said.has(line)) return;
    this.said.add(line);
    this.erase();
    process.stderr.write(`${line}\n`);
  }

  /** A result, for stdout. */
  show(text: string): void {
    this.erase();
    process.stdout.write(`${text}\n`);
  }

  /** Gives the terminal to a prompt. */
  async aside<T>(prompt: () => Promise<T>): Promise<T> {
    this.erase();
    this.isHidden = true;
    return prompt().finally(() => (this.isHidden = false));
  }

  /** Makes way for the next run of a game day, whose steps may read the same. */
  reset(): void {
    this.erase();
    this.status = undefined;
    this.said.clear();
  }

  close(): void {
    clearInterval(this.frames);
    this.erase();
  }

  private draw(): void {
    if (!this.status || this.isHidden) return;
    const lines = clockLines(this.status, Date.now());
    this.erase();
    // With wrapping off, a narrow terminal cuts a line short and the count stays right.
    process.stderr.write(`\x1b[?7l${lines.join('\n')}\n\x1b[?7h`);
    this.drawnLines = lines.length;
  }

  private erase(): void {
    if (this.drawnLines > 0) process.stderr.write(`\x1b[${this.drawnLines}F\x1b[J`);
    this.drawnLines = 0;
  }
}
