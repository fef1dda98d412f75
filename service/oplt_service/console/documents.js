// Whole documents: reading PDF and Word files, and showing where in a long text a label was found.

import { h } from "./dom.js";
import { count, percent } from "./format.js";
import { button } from "./widgets.js";

/** From this many characters on, the service reads a text by its sections. */
export const LONG_TEXT = 2000;
/** A long text is about many things. */
export const LONG_TEXT_LABELS = 20;
export const DOCUMENT_TYPES = ".pdf,.docx,.txt";

/** Resolves to its `text`, and `notes` on what could not be read. */
export const readDocument = (api, file, signal) =>
  api.ask("/read-document", file, { query: { filename: nameOf(file).slice(-255) }, signal, slow: true });

const nameOf = (file) => file.webkitRelativePath || file.name;

/** Resolves to one `file` of records, whose ids are the documents' names, and `notes` on the others. */
export async function bundle(api, files, signal, onProgress) {
  const documents = files.filter(({ name }) => /^(?!\.|~\$).*\.(pdf|docx|txt)$/i.test(name));
  const [lines, notes] = [[], []];
  for (const [at, file] of documents.entries()) {
    onProgress(`Reading document ${count(at + 1)} of ${count(documents.length)}…`);
    try {
      const reply = await readDocument(api, file, signal);
      lines.push(`${JSON.stringify({ id: nameOf(file), text: reply.text })}\n`);
      notes.push(...reply.notes);
    } catch (error) {
      if (error.isPassing || signal.aborted) throw error;
      notes.push(error.message.includes(file.name) ? `Left out: ${error.message}` : `Left out ${nameOf(file)}: ${error.message}`);
    }
  }
  if (documents.length < files.length) notes.push(`Left out ${count(files.length - documents.length)} of the files, as not PDF, Word or text.`);
  if (!lines.length) throw new Error(["No document could be read.", ...notes].join(" "));
  const folder = files[0].webkitRelativePath.split("/")[0];
  return { file: new File(lines, folder || "documents"), notes };
}

/** A button for each of a label's sections. `reveal(start, end, field)` takes indexes into the string. */
export function places(sections = [], input, reveal) {
  return sections.map(({ field, start, end, page, excerpt }) => {
    const characters = [...(field == null ? input : input[field])]; // The service counts code points.
    const index = (at) => characters.slice(0, at).join("").length;
    const where = page ? `Page ${page}` : `At ${percent(start / characters.length)}`;
    return button([h("b", {}, where), " ", h("bdi", {}, excerpt)], () => reveal(index(start), index(end), field), { class: "quiet place" });
  });
}
