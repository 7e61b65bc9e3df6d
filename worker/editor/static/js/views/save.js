// Saving: the file's diff first, and any new warnings, which the user has to accept.

import { call } from "../api.js";
import { button, count, fill, h, toast } from "../dom.js";
import { isError, located } from "../model/checking.js";
import { noteSaved, reportUnreachable, revisionOnDisk } from "../model/disk.js";
import { hasTypedRule, isDirty, set, state } from "../model/store.js";
import { stateWarnings } from "../model/stored-state.js";
import { followTableRenames } from "../model/tables.js";
import { resolveConflict } from "./conflict.js";
import { notice, openDialog, showFailure } from "./dialog.js";
import { problemList, showProblems } from "./problems.js";
import { submitRule } from "./rule-form.js";
import { effectOf } from "./traffic.js";

const MOST_LINES = 2000;

function diffView(lines) {
  const kinds = { "+": "added", "-": "removed", " ": "context", "@": "skipped" };
  const cell = (value) => h("td.line-number", {}, value ? String(value) : "");
  const row = ([sign, before, after, text]) =>
    h(
      `tr.${kinds[sign]}`,
      {},
      cell(before),
      cell(after),
      h("td", {}, sign === "@" ? "⋯" : `${sign} ${text}`),
    );
  const rest = lines.length - MOST_LINES;
  return h(
    ".diff",
    { tabIndex: 0, role: "region", "aria-label": "Changes to the file" },
    h("table", {}, h("tbody", {}, lines.slice(0, MOST_LINES).map(row))),
    rest > 0 && h("p", {}, `And ${count(rest, "other line")}.`),
  );
}

// Whether the file holds the draft. A new rule that has been typed is added to it first.
async function isAllSaved() {
  await followTableRenames();
  if (hasTypedRule()) await submitRule();
  if (state.unanswered.length) await revisionOnDisk().catch(reportUnreachable);
  return !isDirty();
}

let starting = false;

export async function save() {
  if (starting) return;
  starting = true;
  const wasDirty = isDirty();
  const allSaved = await isAllSaved().finally(() => (starting = false));
  if (!allSaved) return review();
  if (hasTypedRule()) toast("Mend the new rule first.");
  else toast(wasDirty ? `Saved ${state.file.name}.` : "Nothing to save.");
}

async function review() {
  const { draft, file, opened } = state;
  const request = { revision: file.revision, draft };
  if (opened.revision !== file.revision) request.opened = opened.data;
  const body = h(".review", {}, h("p", { role: "status" }, "Checking the rules…"));
  const failure = h("div", { role: "alert", hidden: true });
  const cancel = button("", () => dialog.close(), "Cancel");
  const confirm = button(".primary", write, "Save");
  const help = h("p.help", {}, "Workers that run this file take it up within seconds.");
  confirm.disabled = true;
  const footer = h("footer", {}, help, cancel, confirm);
  const dialog = openDialog(".wide", `Save ${file.name}`, body, failure, footer);
  let preview;

  function refused(error) {
    const errors = located(error.problems ?? [], draft).filter(isError);
    const isCutOff = [401, 421].includes(error.status);
    if (isCutOff || error.status === 409 || errors.length) dialog.close();
    if (isCutOff) reportUnreachable(error);
    else if (error.status === 409) resolveConflict();
    else if (errors.length) showProblems("Mend these before saving", errors);
    else if (dialog.open) fill(failure, notice("error", error.message)).hidden = false;
    else showFailure(`Saving ${file.name} failed`, error.message);
  }

  async function write() {
    confirm.disabled = cancel.disabled = true;
    const attempt = { draft, revision: preview.revision };
    const isRetry = state.unanswered.length > 0;
    set({ unanswered: [...state.unanswered, attempt] });
    try {
      if (isRetry) await revisionOnDisk();
      // The page follows the disk meanwhile, so it may know of this save before any answer does.
      if (state.file.revision !== attempt.revision) await call("save", request);
      if (state.unanswered.includes(attempt)) noteSaved(attempt);
      dialog.close();
      toast(`Saved ${file.name}.`);
    } catch (error) {
      refused(error);
    }
    confirm.disabled = cancel.disabled = false;
  }

  try {
    preview = await call("preview", request);
  } catch (error) {
    fill(body);
    return dialog.open && refused(error);
  }
  const { diff } = preview;
  const warnings = located(preview.warnings, draft);
  const losses = stateWarnings(preview.state_changes);
  if (preview.state_changes.some((change) => change.strands_values)) fill(help);
  const total = warnings.length + losses.length;
  const lines = (sign) => count(diff.filter(([first]) => first === sign).length, "line");
  const accept = h("input", { type: "checkbox" });
  accept.addEventListener("change", () => (confirm.disabled = !accept.checked));
  fill(
    body,
    total > 0 &&
      h(
        ".warnings",
        { role: "group", "aria-label": "New warnings" },
        h(
          ".scrolling",
          {},
          losses.map((text) => notice("warning", text)),
          problemList(warnings, () => dialog.close()),
        ),
        h("label", {}, accept, `Accept ${count(total, "new warning")}`),
      ),
    hasTypedRule() && notice("warning", "The new rule in the form has errors, so it is left out."),
    effectOf(request),
    h("p", {}, `${lines("+")} added, ${lines("-")} removed.`),
    diff.length > 0 && diffView(diff),
  );
  confirm.disabled = total > 0;
  (confirm.disabled ? accept : confirm).focus();
}
