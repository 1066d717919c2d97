const PIECE = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([ \t]+)|([^'"\\ \t]+)/gsy;
const SHELL_SYNTAX = /[|&;<>()$`*?~#\n]/;

/**
 * The program and arguments that a line means in a shell, or null if a quote is left open. One that needs the shell
 * itself, for a pipe, a variable or a second line, becomes `sh -c`.
 */
export function parseCommand(text: string): string[] | null {
  const line = text.trim();
  const inShell = ["sh", "-c", line];
  const words: string[] = [];
  let [read, isInWord] = [0, false];
  if (/^\w+=/.test(line)) return inShell;
  for (const [piece, single, double, escaped, space, bare] of line.matchAll(PIECE)) {
    read += piece.length;
    if (SHELL_SYNTAX.test(bare ?? "") || /[$`]/.test(double ?? "")) return inShell;
    if (escaped === "\n") continue;
    const part = single ?? double?.replace(/\\(["\\])|\\\n/g, "$1") ?? escaped ?? bare;
    if (!space) words.push((isInWord ? words.pop()! : "") + part);
    isInWord = !space;
  }
  return read === line.length ? words : null;
}

/** A line that a shell, or `parseCommand`, reads back as these words. */
export function quoteCommand(words: readonly string[]): string {
  const isPlain = (word: string, index: number) => /^[\w@%+=:,./-]+$/.test(word) && (index > 0 || !word.includes("="));
  return words.map((word, index) => (isPlain(word, index) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}
