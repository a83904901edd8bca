import { isNumeric, type Result } from "../api/sql";

/** What a spreadsheet would run as a formula, also after blanks and in full-width signs. */
const formula = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;
const number = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

function field(value: string | null, numeric = false) {
  if (value === null) return "";
  const text = formula.test(value) && !(numeric && number.test(value)) ? `'${value}` : value;
  // Some spreadsheets split at semicolons or tabs, and would start a cell there.
  const parted = text.replace(/([;\t])(?=[\s"]*[=+\-@])/g, "$1'");
  return parted === "" || /[",;\t\r\n]/.test(parted) ? `"${parted.replaceAll('"', '""')}"` : parted;
}

/** Returns RFC 4180 lines that are safe to open in a spreadsheet: an apostrophe keeps text from being a formula. */
export function csv({ columns, rows }: Result) {
  const numeric = columns.map((column) => isNumeric(column.type));
  const lines = [columns.map((column) => field(column.name)), ...rows.map((row) => row.map((value, i) => field(value, numeric[i])))];
  // Without the byte-order mark, Excel does not read UTF-8.
  return new Blob(["\uFEFF", ...lines.map((line) => line.join(",") + "\r\n")], { type: "text/csv" });
}

export function download(content: Blob, name: string) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
