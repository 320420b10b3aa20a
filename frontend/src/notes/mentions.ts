/** Mentions in text: the one that is being typed, and those that a note has. */

const MOST_OFFERED = 6;
const BEGUN_MENTION = /(?<![\p{L}\p{N}_@])@([^@\n]*)$/u;

export interface Offer {
  /** Where the @ stands. */
  start: number;
  names: string[];
}

/** The names that fit what stands between the last @ and the caret. Any word of a name may be begun with. */
export function offerFor(beforeCaret: string, names: string[]): Offer | null {
  const match = BEGUN_MENTION.exec(beforeCaret);
  if (!match) return null;
  const typed = plain(match[1] ?? "");
  const fitting = names.filter((name) => ` ${plain(name)}`.includes(` ${typed}`));
  return fitting.length ? { start: match.index, names: fitting.slice(0, MOST_OFFERED) } : null;
}

function plain(text: string): string {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

/** The text in pieces, of which every second one is a mention. `names` are in the order of the text. */
export function splitAtMentions(text: string, names: string[]): string[] {
  const pieces = [];
  let rest = text;
  for (const name of names) {
    const at = rest.indexOf(`@${name}`);
    if (at < 0) continue;
    pieces.push(rest.slice(0, at), `@${name}`);
    rest = rest.slice(at + name.length + 1);
  }
  return [...pieces, rest];
}
