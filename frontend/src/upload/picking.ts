/** A file that was dropped or chosen, and its path within what was dropped. */
export type Picked = [name: string, file: File];

function isHidden(name: string): boolean {
  return name.split("/").some((part) => part.startsWith(".") || /^(thumbs\.db|desktop\.ini)$/i.test(part));
}

export function chosenIn(input: HTMLInputElement): Picked[] {
  const picked = [...(input.files ?? [])].map((file): Picked => [file.webkitRelativePath || file.name, file]);
  return picked.filter(([name]) => !isHidden(name));
}

export async function droppedIn(transfer: DataTransfer): Promise<Picked[]> {
  // All at once: the browser empties the list as soon as the event is over.
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  return (await Promise.all(entries.map(filesOf))).flat();
}

async function filesOf(entry: FileSystemEntry): Promise<Picked[]> {
  if (isHidden(entry.name)) return [];
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const files: Picked[] = [];
  for (;;) {
    // A folder comes in batches of a hundred.
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    const found = await Promise.all(batch.map(filesOf));
    for (const picked of found.flat()) files.push(picked);
  }
}
